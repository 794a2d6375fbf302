"""A label sheet's cell, which holds the values of one role, to spans and back."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from rolecall.core.documents import Span
from rolecall.core.formats.normalise import as_date, as_number
from rolecall.core.grounding import occurrences
from rolecall.core.schema import fold

SEPARATOR = "; "

_PINNED = re.compile(r"(.+) @(\d{1,9})", re.DOTALL)
_SEPARATORS = re.compile(r"[;；|\r\n]")
_WITH_COMMAS = re.compile(r"[;；|\r\n，、]|,\s|,(?!\d)")
_BLANKS = {"-", "--", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "\\n"}
_BLANK_UNLESS_IN_TEXT = {"none", "unknown"}
_DATE = re.compile(
    r"\b(?:\d\d?(?:st|nd|rd|th)? (?:of )?[^\W\d]{3,9}\.?,? \d{4}|\d\d?-[^\W\d]{3}-\d{4}"
    r"|[^\W\d]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}"
    r"|\d{1,4}([-/.])\d\d?\1\d{1,4})\b"
)
_EXCEL_EPOCH = date(1899, 12, 30)
_NUMBER = re.compile(r"[$£€]?\d+(?:[.,]\d+)*%?")

Value = tuple[str, list[Span]]
"""A value as it was typed, and each place in the text that it could mean."""


def is_blank(cell: Any) -> bool:
    return cell is None or fold(str(cell)) in _BLANKS or not str(cell).strip()


def read_cell(cell: Any, text: str) -> list[Value]:
    """One value if the whole cell is in the text, and otherwise its parts."""
    if is_blank(cell):
        return []
    typed = str(cell)
    if whole := _places(typed, text) or _converted(typed.strip(), text):
        return [(typed, whole)]
    if fold(typed) in _BLANK_UNLESS_IN_TEXT:
        return []
    readings = [
        [(part.strip(), _places(part, text)) for part in parts if part.strip()]
        for parts in (_SEPARATORS.split(typed), _WITH_COMMAS.split(typed))
    ]
    return _all_pinned(typed, text) or next((r for r in readings if all(p for _, p in r)), readings[0])


def write_cell(spans: Sequence[Span], text: str, trigger: Span | None) -> str | None:
    """The values alone if they read back as these spans, and otherwise with their offsets."""
    plain = SEPARATOR.join(span.text for span in spans)
    read = [nearest(places, trigger) for _, places in read_cell(plain, text) if places]
    if [(s.start, s.end) for s in read] == [(s.start, s.end) for s in spans]:
        return plain or None
    return SEPARATOR.join(map(pinned, spans))


def pinned(span: Span) -> str:
    return f"{span.text} @{span.start}"


def nearest(places: Sequence[Span], trigger: Span | None) -> Span:
    return places[0] if len(places) == 1 else min(places, key=lambda span: span.distance(trigger))


def _places(value: str, text: str) -> list[Span]:
    for typed in (value, value.strip()):
        if (pin := _PINNED.fullmatch(typed)) and text.startswith(pin[1], start := int(pin[2])):
            return [Span.of(text, start, start + len(pin[1]))]
    return occurrences(text, value)


def _all_pinned(cell: str, text: str) -> list[Value]:
    """Values with offsets may hold separators of their own."""
    values, start = [], 0
    for pin in re.finditer(rf" @(\d{{1,9}})(?:{SEPARATOR}|\Z)", cell):
        value, offset = cell[start : pin.start()], int(pin[1])
        if text.startswith(value, offset):
            values.append((value, [Span.of(text, offset, offset + len(value))]))
            start = pin.end()
    return values if start == len(cell) else []


def _converted(cell: str, text: str) -> list[Span]:
    """A spreadsheet takes `5 March 2024` and `$1,200` for a date and a number, and saves them its way."""
    if (amount := _amount(cell)) is not None:
        if found := [match for match in _NUMBER.finditer(text) if _amount(match[0]) == amount]:
            return [Span.of(text, *match.span()) for match in found]
        days = {_EXCEL_EPOCH + timedelta(amount)} if re.fullmatch(r"\d{5}", cell) else set()
    else:
        days = _days(cell) if _DATE.match(cell.replace("T", " ")) else set()
    found = [match for match in _DATE.finditer(text) if days & _days(match[0])] if days else []
    is_one_day = len({frozenset(_days(match[0])) for match in found}) == 1
    return [Span.of(text, *match.span()) for match in found] if is_one_day else []


def _amount(written: str) -> float | None:
    if re.fullmatch(r"\d(?:\.\d+)?[eE][-+]?\d\d?|\d+\.\d+", written):
        return round(float(written), 9)
    amount = as_number(written, comma_groups=True) if _NUMBER.fullmatch(written) else None
    return round(amount / 100, 9) if amount and written.endswith("%") else amount


def _days(written: str) -> set[date]:
    """Both readings of `01/02/2024`. The other side may settle which is meant."""
    parts = re.fullmatch(r"(\d\d?)\D(\d\d?)\D(\d{4})", written)
    readings = [parts.expand(order) for order in (r"\3-\1-\2", r"\3-\2-\1")] if parts else [written]
    return {day for reading in readings if (day := as_date(reading))}
