"""What there is to say about one file. It is held back until the whole file has been read."""

import logging
from collections import defaultdict

from minirc.files.reading import counted
from minirc.files.writing import PathLike

logger = logging.getLogger(__name__)

INSIDE_A_TOKEN = "answers that start or end inside a token"  # no warning, as SQuAD itself has them


class Notices:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.sentences: list[str] = []
        self.cases: dict[str, list[str]] = defaultdict(list)  # the ids or lines of each kind

    def note(self, kind: str, name: str) -> None:
        """Count a question or a line once, however many of its answers are of this kind."""
        if self.cases[kind][-1:] != [name]:
            self.cases[kind].append(name)

    def log(self) -> None:
        for sentence in self.sentences:
            logger.warning("%s", sentence)
        for kind, names in self.cases.items():
            level = logging.INFO if kind == INSIDE_A_TOKEN else logging.WARNING
            logger.log(level, "%s: %s: %s", self.path, kind, counted(names))
