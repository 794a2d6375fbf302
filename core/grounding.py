"""Turns a string into exact offsets, or into nothing."""

import re
import unicodedata
from collections.abc import Iterator

from rolecall.core.documents import Span
from rolecall.core.text import Range, is_word_edge, tokens

_LOOKALIKES = {char: f"[{group}]" for group in ("'‘’`", '"“”', "-‐‑–—") for char in group}
_LEAST_LIKENESS = 50
_LONGEST_COMPARED = 200


def ground(text: str, value: str, trigger: Span | None = None, within: Range | None = None) -> Span | None:
    """The mention of `value` nearest the trigger, never starting or ending inside a word.

    An exact match wins. Failing that, letter case, spacing, accent encoding and the style of quotes
    and dashes may differ. The span always holds the document's own characters.
    """
    return min(occurrences(text, value, within), key=lambda span: span.distance(trigger), default=None)


def occurrences(text: str, value: str, within: Range | None = None) -> list[Span]:
    """Every mention that `ground` chooses from, in order."""
    value = value.strip()
    low, high = within or (0, len(text))
    if not value:
        return []
    for search in (_exact, _relaxed):
        found = [
            Span.of(text, start, end)
            for start, end in search(text, value, low, high)
            if is_word_edge(text, start) and is_word_edge(text, end)
        ]
        if found:
            return found
    return []


def nearest_match(text: str, value: str) -> str | None:
    """The words of the text that look most like a value that is not in it."""
    from rapidfuzz.fuzz import partial_ratio_alignment

    match = partial_ratio_alignment(value[:_LONGEST_COMPARED], text, score_cutoff=_LEAST_LIKENESS)
    if match is None:
        return None
    start, end = match.dest_start, match.dest_end
    start += len(text[start:end]) - len(text[start:end].lstrip())
    end = start + len(text[start:end].rstrip())
    while not is_word_edge(text, start):
        start -= 1
    while not is_word_edge(text, end):
        end += 1
    return text[start:end] or None


def absence(text: str, name: str, value: str) -> str:
    """What to tell someone whose label is not in its text."""
    nearest = nearest_match(text, value)
    return f"the {name} {value!r} is not in the text" + (f" (nearest: {nearest!r})" if nearest else "")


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
