"""The passage's own spelling of an answer that a person retyped or a spreadsheet converted."""

import calendar
import re
import unicodedata
from decimal import Decimal

_LOOKALIKES = ("'‘’", '"“”', "-–—")
_NUMBER = re.compile(r"(?<![\w.,])(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(?!\w|[.,]\d)")
_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?: 00:00:00)?")


def respelled(context: str, text: str) -> str | None:
    """Allows for case, spaces, quotes and accents, and for a date that became 1932-03-19."""
    if len(text) > 1000:  # nobody retypes so much, and the pattern would be slow
        return None
    forms = dict.fromkeys([unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    patterns = [r"\s+".join("".join(map(_any_like, w)) for w in form.split()) for form in forms]
    if date := _DATE.fullmatch(text):
        year, month, day = date[1], calendar.month_name[int(date[2])], int(date[3])
        patterns += [rf"{day}\s{month},?\s{year}", rf"{month}\s{day},?\s{year}"]
        patterns += [rf"{month},?\s{year}"] if day == 1 else []
    match = re.search(rf"(?<!\w)(?i:{'|'.join(patterns)})(?!\w)", context)
    return match[0] if match else None


def same_number(context: str, text: str) -> str | None:
    """The passage's 1932 for 1932.0, its 1,000 for 1000, or else its 50% for 0.5."""
    if not re.fullmatch(r"-?\d{1,20}(\.\d{1,20})?", text):
        return None
    value = abs(Decimal(text))
    signs = "-−–" if text.startswith("-") else ""
    for wanted, unit in ((value, ""), (100 * value, "%")):
        for number in _NUMBER.finditer(context):
            sign = context[number.start() - 1 : number.start()] if signs else ""
            if (
                Decimal(number[0].replace(",", "")) == wanted
                and context.startswith(unit, number.end())
                and (not signs or (sign and sign in signs))
            ):
                return sign + number[0] + unit
    return None


def _any_like(character: str) -> str:
    group = next((group for group in _LOOKALIKES if character in group), None)
    return f"[{re.escape(group)}]" if group else re.escape(character)
