"""The glossary on the site: each term has an address, and links to the API reference."""

import re

from website.reference import Entry

MOST_NAMES = 3  # a file with more public names than this is about more than the term


def linked(glossary: str, entries: list[Entry]) -> str:
    def with_links(row: re.Match[str]) -> str:
        term, meaning, lesson, file, pytorch = (x.strip() for x in re.split(r"(?<!\\)\|", row[1]))
        anchor = "term-" + re.sub(r"\W+", "-", re.sub(r"\(.*?\)", "", term).lower()).strip("-")
        links = [file] if file else []
        links += [
            f"{{py:obj}}`~{entry.module}.{entry.name}`"
            for entry in _entries_for(term, file, pytorch, entries)
        ]
        term = f'<a id="{anchor}" href="#{anchor}">{term}</a>'
        return f"| {term} | {meaning} | {lesson} | {'<br>'.join(links)} | {pytorch} |"

    head, rule, rows = re.split(r"(?m)^(\| ---.*)", glossary, maxsplit=1)
    head = head.replace("| File |", "| File and API |")
    return head + rule + re.sub(r"(?m)^\|(.*)\|$", with_links, rows)


def _entries_for(term: str, files: str, pytorch: str, entries: list[Entry]) -> list[Entry]:
    """What is named as the term is, or as it is in PyTorch; or else all that its file exports."""
    theirs = re.findall(r"`torch[\w.]*\.(\w+)`", pytorch)
    words = [*re.split("[(),]", term), *theirs]
    paths = re.findall(r"\(\.\./(.*?)\)", files)
    unique = {(entry.file, entry.name): entry for entry in reversed(entries)}.values()
    there = sorted((entry for entry in unique if entry.file in paths), key=lambda x: x.name)
    named = [entry for entry in there if _letters(entry.name) in map(_letters, words)]
    named = named or [entry for entry in unique if entry.name in theirs]
    return named or (there if len(there) <= MOST_NAMES else [])


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
