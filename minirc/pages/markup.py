"""A user's text as HTML."""

import unicodedata
from collections import Counter
from html import escape

BLANKS = {" ": "␣", "\n": "↵", "\t": "⇥"}
JOINERS = "\u200c\u200d"  # invisible, but part of a compound emoji, or of Persian spelling


def literal(text: str) -> str:
    """Text that stays text. Half a surrogate pair becomes "?"."""
    return escape(text.encode("utf-8", "replace").decode())


def visible(token: str) -> str:
    """A token's text, in which even a space can be seen. tokens.js has the same signs."""
    has_ink = any(unicodedata.category(c)[0] in "LNPS" for c in token)
    kept = {c for c in token if has_ink and (c.isprintable() or c in JOINERS)}
    return "".join(BLANKS.get(c, c if c in kept else f"U+{ord(c):04X}") for c in token)


def direction(text: str) -> str:
    """The way that most of the letters run. A browser would go by the first letter alone."""
    kinds = Counter(map(unicodedata.bidirectional, text[:10_000]))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"


def phrase(text: str, tag: str = "bdi") -> str:
    """An element that holds `text`, in the text's own direction."""
    return f'<{tag} dir="{direction(text)}">{literal(text)}</{tag}>'


def warning(text: str) -> str:
    return text and f'<p class="warning">{literal(text)}</p>'
