"""Finding an answer in its passage when the file's offset is wrong or absent."""

import re
import unicodedata

_LOOKALIKES = ("'‘’", '"“”', "-–—")


def nearest(context: str, text: str, start: int) -> int:
    """The occurrence of `text` that begins closest to `start`. There must be one."""
    before, after = context.rfind(text, 0, start + len(text)), context.find(text, start)
    return min((i for i in (before, after) if i >= 0), key=lambda i: abs(i - start))


def first(context: str, text: str) -> int:
    """The first occurrence, as whole words if there is one: "art", but not in "started"."""
    match = _whole_words(re.escape(text), context)
    return match.start() if match else context.find(text)


def respelled(context: str, text: str) -> str | None:
    """The passage's own spelling of a retyped answer: its case, spaces, quotes and accents."""
    if len(text) > 1000:  # nobody retypes so much, and the pattern would be slow
        return None
    forms = dict.fromkeys([unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    patterns = (r"\s+".join("".join(map(_any_like, w)) for w in form.split()) for form in forms)
    match = _whole_words(f"(?i:{'|'.join(patterns)})", context)
    return match[0] if match else None


def _any_like(character: str) -> str:
    group = next((group for group in _LOOKALIKES if character in group), None)
    return f"[{re.escape(group)}]" if group else re.escape(character)


def _whole_words(pattern: str, context: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){pattern}(?!\w)", context)
