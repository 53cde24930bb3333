"""An Explanation as one HTML page that loads nothing. This module does not need matplotlib."""

from collections.abc import Iterable

from minirc.files.writing import PathLike, write_text
from minirc.pages.document import saved_page
from minirc.reader.explain.explanation import Explanation


def save_page(explanation: Explanation, path: PathLike, *, edits: Iterable[str] = ()) -> None:
    """Write the page to `path`. It lists `edits`: a sentence for each that you made."""
    write_text(path, saved_page(explanation.as_view().edited_by(edits)))
