"""A language model's attention as one HTML page that loads nothing. It needs no matplotlib."""

from collections.abc import Iterable

from minirc.files.writing import PathLike, write_text
from minirc.lm.explain import view_of_text
from minirc.lm.language_model import LanguageModel
from minirc.pages.document import saved_page


def save_page(
    lm: LanguageModel, prompt: str, written: str, path: PathLike, *, edits: Iterable[str] = ()
) -> str:
    """Read `prompt` and what was `written` after it in one pass, and write the page to `path`.

    It lists `edits`, a sentence for each that you made. Returns a notice if it shows only a part.
    """
    view = view_of_text(lm, prompt, written)
    write_text(path, saved_page(view.edited_by(edits)))
    return view.notice
