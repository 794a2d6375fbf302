"""Dates and numbers in a standard form. What could be read in two ways is not read."""

import re
import unicodedata
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Literal

Kind = Literal["date", "number"]

_LONGEST = 80
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)[日号일]?(?:[t ]\d\d?:\d\d\S*)?")
_SCALES = {
    **{"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7},
    **{"billion": 10**9, "bn": 10**9, "trillion": 10**12, "千": 10**3, "万": 10**4, "亿": 10**8},
}
_MONEY_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_NUMBER_WORD = (
    "(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)"
    r"teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|billion)\b"
)
_IN_WORDS = re.compile(rf"{_NUMBER_WORD}(?:(?:[ -]|(?<=[dn]) and ){_NUMBER_WORD})*")
_AMOUNT = re.compile(
    r"(?P<sign>[-−+]?)(?P<money>(?:[a-z]{0,2}\$|[£€¥₹]|usd|eur|gbp) ?)?"
    r"(?P<digits>\d+(?:[.,' ]\d+)*|\.\d+) ?(?P<rest>\D*)"
)
# A unit is a noun or two in English or Chinese. These words change the amount, or leave it open.
_NOT_A_UNIT = re.compile(
    rf"\b(?:{_NUMBER_WORD}|(?:or|to|plus|and|half|odd|ish|score|st|nd|rd|th|mn|mln|mio|mrd|mil\w*(?:on|ard)\w*|mil"
    r"|first|second|(?:thir|four|fif|six|seven|eigh|nin|ten)(?:d|th)s?|quarters?|dozens?|hundreds|thousands|s|k|m|b)\b)"
    r"|\b(?:january|february|march|april|may|june|july|august|september|october|november|december)\b"
    r"|[-+~/多余几数百千万亿]|以[上下]|左右"
)
_ENGLISH_OR_CHINESE = re.compile(r"\b(?:the|and|were|with|from|said|that)\b|[\u4e00-\u9fff]", re.IGNORECASE)


def normalised(kind: Kind, value: str, text: str) -> date | int | float | None:
    """`text` is the document, whose language says what a comma in a number means."""
    if kind == "date":
        return as_date(value)
    return as_number(value, comma_groups="," in value and bool(_ENGLISH_OR_CHINESE.search(text, 0, 5000)))


def _tidy(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).lower().split())


@lru_cache(maxsize=4096)
def as_date(value: str) -> date | None:
    """A day that the value fixes by itself. `Tuesday`, `3 March` and `01/02/2024` do not."""
    from dateutil.parser import parse

    value = _tidy(value)
    if len(value) > _LONGEST or not re.search(r"(?<!\d)[12]\d{3}(?!\d)", value):
        return None
    try:
        if parts := _YEAR_FIRST.fullmatch(value):
            return date(*map(int, parts.groups()))
        # What the value leaves out comes from the default, and then the two readings differ.
        value = re.sub(r"\bthe\b", "", value)
        readings = {
            parse(value, default=default, dayfirst=dayfirst, ignoretz=True).date()
            for default, dayfirst in ((datetime(2000, 1, 1), True), (datetime(2004, 12, 16), False))
        }
    except (ValueError, ArithmeticError):
        return None
    numbers = re.findall(r"\d+", re.sub(r"\d\d?:\d\d(?::\d\d)?|\d\d? ?[ap]\.?m\b", "", value))
    most = 2 if re.search(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", value) else 3
    return readings.pop() if len(readings) == 1 and len(numbers) == most else None


def as_number(value: str, comma_groups: bool = False) -> int | float | None:
    """One exact amount, with or without a unit. `about 30`, `10-12` and `1.234` are not."""
    value = re.sub(r"^an? (?=dozen|hundred|thousand|[mb]illion)", "one ", _tidy(value)).removeprefix("all ")
    if len(value) > _LONGEST:
        return None
    if words := _IN_WORDS.match(value):
        from text_to_num import text2num

        try:
            value = f"{text2num(words[0], 'en')}{value[words.end() :]}"
        except ValueError:
            return None
    parts = _AMOUNT.fullmatch(value)
    if parts is None:
        return None
    scales = _SCALES | (_MONEY_SCALES if parts["money"] else {})
    scale = re.match(rf"({'|'.join(scales)})(?![a-z])", parts["rest"])
    unit = parts["rest"][scale.end() if scale else 0 :]
    amount = _decimal(parts["digits"], comma_groups)
    if amount is None or _NOT_A_UNIT.search(unit):
        return None
    amount *= (scales[scale[1]] if scale else 1) * (-1 if parts["sign"] in ("-", "−") else 1)
    # Past this size a spreadsheet would round it.
    return None if abs(amount) >= 10**15 else int(amount) if amount % 1 == 0 else float(amount)


def _decimal(digits: str, comma_groups: bool) -> Decimal | None:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        return Decimal(digits.replace(",", "")) if comma_groups and "," in digits else None
    parts = re.fullmatch(r"(\d*|[1-9]\d{0,2}([.,' ])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?", digits)
    return (
        Decimal(f"{re.sub('[^0-9]', '', parts[1]) or 0}.{parts[3] or 0}")
        if parts and digits.isascii()
        else None
    )
