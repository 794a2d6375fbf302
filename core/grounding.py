"""Turns a string into exact offsets, or into nothing."""

import re
import unicodedata
from collections.abc import Iterator

from rolecall.core.documents import Span
from rolecall.core.text import Range, is_word_edge, tokens

_LOOKALIKES = {char: f"[{group}]" for group in ("'‘’`", '"“”', "-‐‑–—") for char in group}


def ground(text: str, value: str, trigger: Span | None = None, within: Range | None = None) -> Span | None:
    """The mention of `value` nearest the trigger, never starting or ending inside a word.

    An exact match wins. Failing that, letter case, spacing, accent encoding and the style of quotes
    and dashes may differ. The span always holds the document's own characters.
    """
    value = value.strip()
    low, high = within or (0, len(text))
    if not value:
        return None
    for search in (_exact, _relaxed):
        found = [
            Span.of(text, start, end)
            for start, end in search(text, value, low, high)
            if is_word_edge(text, start) and is_word_edge(text, end)
        ]
        if found:
            return min(found, key=lambda span: span.distance(trigger))
    return None


def _exact(text: str, value: str, low: int, high: int) -> Iterator[Range]:
    start = text.find(value, low, high)
    while start >= 0:
        yield start, start + len(value)
        start = text.find(value, start + 1, high)


def _relaxed(text: str, value: str, low: int, high: int) -> Iterator[Range]:
    pattern, previous = "", ""
    for token in tokens(unicodedata.normalize("NFC", value)):
        if token.isspace():
            continue
        if previous:
            # Two words stay apart; around punctuation and unspaced scripts, a space is optional.
            pattern += r"\s*" if is_word_edge(previous + token, len(previous)) else r"\s+"
        pattern += "".join(map(_spellings, token))
        previous = token
    matches = re.compile(f"(?=({pattern}))", re.IGNORECASE).finditer(text, low, high)
    return (match.span(1) for match in matches)


def _spellings(char: str) -> str:
    decomposed = unicodedata.normalize("NFD", char)
    if decomposed != char:
        return f"(?:{re.escape(char)}|{re.escape(decomposed)})"
    return _LOOKALIKES.get(char, re.escape(char))
