"""Cuts text into words, and gives each word its own tokens, so that every answer has exact offsets."""

from functools import lru_cache
from typing import NamedTuple

from transformers import PreTrainedTokenizerBase

from rolecall.core.documents import Span
from rolecall.core.text import Range, tokens

_TRIGGER_MARK = " **"
_LONGEST_WORD = 16
_CLITICS = {"s", "t", "d", "m", "re", "ve", "ll"}


class Word(NamedTuple):
    """A word or a punctuation mark. A span starts and ends on these."""

    text: str
    start: int
    end: int
    ids: tuple[int, ...]


class Marked(NamedTuple):
    """Words as tokens, with a mark on each side of the trigger."""

    ids: list[int]
    first: list[int]
    """The position of each word's first token."""
    last: list[int]


class Vocabulary:
    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        self.ids = lru_cache(maxsize=100_000)(self._ids)
        self.pad: int = tokenizer.pad_token_id or 0
        self.mask: int | None = tokenizer.mask_token_id
        # Each family frames a pair of texts in its own way, so read the frame off a sample.
        sample = tokenizer("a", "b")
        sides = sample.sequence_ids()
        edges = [[i for i, side in enumerate(sides) if side == wanted] for wanted in (0, 1)]
        self.opening: list[int] = sample["input_ids"][: edges[0][0]]
        self.middle: list[int] = sample["input_ids"][edges[0][-1] + 1 : edges[1][0]]
        self.closing: list[int] = sample["input_ids"][edges[1][-1] + 1 :]

    def _ids(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def words(self, text: str, region: Range) -> list[Word]:
        ranges: list[Range] = []
        position = region[0]
        for piece in tokens(text[region[0] : region[1]]):
            start, position = position, position + len(piece)
            if piece in _CLITICS and ranges and text[ranges[-1][0] : start] in ("'", "’"):
                start = ranges.pop()[0]
            if not piece.isspace():
                ranges.append((start, position))
        return [self._word(text, start, end) for start, end in ranges]

    def _word(self, text: str, start: int, end: int) -> Word:
        space = " " if start == 0 or text[start - 1].isspace() else ""
        ids = self.ids(space + text[start:end])[:_LONGEST_WORD] or (self.tokenizer.unk_token_id or self.pad,)
        return Word(text[start:end], start, end, ids)

    def marked(self, words: list[Word], trigger: Span | None, offset: int = 0) -> Marked:
        """`offset` is the number of tokens that will come before these."""
        inside = trigger_words(words, trigger)
        result = Marked([], [], [])
        for number, word in enumerate(words):
            if inside and number == inside[0]:
                result.ids.extend(self.ids(_TRIGGER_MARK))
            result.first.append(offset + len(result.ids))
            result.ids.extend(word.ids)
            result.last.append(offset + len(result.ids) - 1)
            if inside and number == inside[-1]:
                result.ids.extend(self.ids(_TRIGGER_MARK))
        return result


def trigger_words(words: list[Word], trigger: Span | None) -> list[int]:
    if trigger is None:
        return []
    return [number for number, w in enumerate(words) if w.start < trigger.end and trigger.start < w.end]
