"""Pieces of the Markdown that Sphinx reads."""

import re


def raw(html: str) -> str:
    """HTML inside Markdown."""
    return "```{raw} html\n" + html.replace("\n", "&#10;") + "\n```\n"


def plain(text: str) -> str:
    """Markdown in which no sign is markup."""
    return re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", text)


def under_the_title(text: str, buttons: list[str], note: str = "") -> str:
    title, _, rest = text.partition("\n")
    return f'{title}\n\n<div class="buttons">\n\n{" ".join(buttons)}\n\n</div>\n\n{note}\n{rest}'
