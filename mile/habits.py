"""What counting the labels shows: where values lie, how they begin and run, and which roles are filled.

A network soon knows a small training set by heart, and so never learns these weak cues.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from math import exp, log

import regex
from pydantic import BaseModel

from rolecall.core.documents import Argument, Mention
from rolecall.core.text import Range, sentence_around, window, words
from rolecall.mile.answers import RoleReading
from rolecall.mile.settings import MileSettings

_ZONE_WEIGHT, _LENGTH_WEIGHT, _FILLED_WEIGHT = 0.5, 0.25, 0.5
"""The network has learned part of each cue, so the full weight would count it twice."""

_TRACE = 1e-3
"""Stands for the spans that were too unlikely to be candidates."""

_GAPS = (2, 6, 14)
"""Words from the trigger that part the zones within its sentence."""
_ON_TRIGGER, _OTHER_SENTENCE = len(_GAPS) + 1, len(_GAPS) + 2
_RADIUS = 25
_LONGEST_WORD = 30
_LONG = 6
"""Values of this many words or more count as one length."""
_CLOSING_MARK = regex.compile(r"(?<=\p{Ll}{4})\.$|(?<=\w)[,;:]$")
"""After a shorter word, a full stop may be an abbreviation's."""


class Habits(BaseModel):
    """What each cue adds to a candidate's log odds."""

    zone: list[float]
    length: list[float]
    filled: dict[str, dict[str, float]]
    """By type and role, for the roles that the labels fill."""
    first_word: dict[str, float] = {}
    """For the words that labels leave just outside a value, as they may an article."""
    closing_marks: bool = False
    """Whether values take in the punctuation after them. Labels on spaced tokens never show it attached."""

    @staticmethod
    def of(labelled: Sequence[Mention], settings: MileSettings) -> "Habits | None":
        if not settings.priors or settings.head != "pointer":  # The other head has no candidates to rank.
            return None
        values = [(mention, value) for mention in labelled for value in mention.event.arguments]
        held = Counter(_zone(mention, (value.start, value.end)) for mention, value in values)
        room = Counter(_zone(mention, word) for mention in labelled for word in _nearby(mention))
        density = held.total() / max(room.total(), 1)
        zone = [
            _ZONE_WEIGHT * log((held[z] + 1) / (room[z] * density + 1)) for z in range(_OTHER_SENTENCE + 1)
        ]
        lengths = Counter(_length(value) for _, value in values)
        length = [_LENGTH_WEIGHT * log(lengths[n] + 1) for n in range(_LONG)]
        return Habits(
            zone=_centred(zone, held),
            length=_centred(length, lengths),
            filled=_filled(labelled),
            first_word=_first_words(values),
            closing_marks=sum(bool(_CLOSING_MARK.search(v.text)) for _, v in values) > len(values) / 20,
        )

    def weighed(self, mention: Mention, reading: RoleReading) -> RoleReading:
        """Moves probability among the candidates and the empty answer."""
        reading = reading if self.closing_marks else _without_closing_marks(mention, reading)
        filled = self.filled.get(mention.event.type, {}).get(reading.role, 0)
        before = [found.confidence or 0 for found in reading.candidates]
        odds = [
            self.zone[_zone(mention, (found.start, found.end))]
            + self.length[_length(found)]
            + filled
            + self.first_word.get(_first_word(found), 0)
            for found in reading.candidates
        ]
        after = [share * exp(odd) for share, odd in zip(before, odds, strict=True)]
        total, new_total = sum(before) + reading.empty, sum(after) + reading.empty

        def moved(share: float, new_share: float) -> float:
            """Only its odds change, so two sure values of one role both stay sure."""
            others = (new_total - new_share + _TRACE) / (total - share + _TRACE)
            return new_share / (new_share + (1 - share) * others)

        empty = moved(reading.empty, reading.empty)
        candidates = [
            found.model_copy(update={"confidence": round(min(moved(share, new_share), 1 - empty), 4)})
            for found, share, new_share in zip(reading.candidates, before, after, strict=True)
        ]
        return RoleReading(role=reading.role, candidates=candidates, empty=empty)


def _without_closing_marks(mention: Mention, reading: RoleReading) -> RoleReading:
    merged: dict[Range, Argument] = {}
    for found in reading.candidates:
        if _CLOSING_MARK.search(found.text):
            found = found.moved(mention.document.text, found.start, found.end - 1)
        if same := merged.get((found.start, found.end)):
            both = min((same.confidence or 0) + (found.confidence or 0), 1 - reading.empty)
            found = found.model_copy(update={"confidence": both})
        merged[found.start, found.end] = found
    return reading.model_copy(update={"candidates": list(merged.values())})


def _zone(mention: Mention, span: Range) -> int:
    text, trigger, (start, end) = mention.document.text, mention.event.trigger, span
    if trigger is None:
        return 0
    if start < trigger.end and trigger.start < end:
        return _ON_TRIGGER
    if start not in range(*sentence_around(text, trigger)):
        return _OTHER_SENTENCE
    return bisect_right(_GAPS, len(text[min(end, trigger.end) : max(start, trigger.start)].split()))


def _nearby(mention: Mention) -> list[Range]:
    low, high = window(mention.document.text, mention.event.trigger, _RADIUS)
    return [(low + start, low + end) for start, end in words(mention.document.text[low:high])]


def _length(value: Argument) -> int:
    return len(value.text.split(maxsplit=_LONG - 1)[1:])


def _first_word(value: Argument) -> str:
    return "".join(value.text.split()[:1]).lower()


def _first_words(values: Sequence[tuple[Mention, Argument]]) -> dict[str, float]:
    inside = Counter(_first_word(value) for _, value in values)
    before = (m.document.text[max(value.start - _LONGEST_WORD, 0) : value.start] for m, value in values)
    outside = Counter(word.lower() for text in before for word in text.split()[-1:])
    return {word: log((inside[word] + 1) / (inside[word] + count + 1)) for word, count in outside.items()}


def _centred(odds: list[float], counts: Counter[int]) -> list[float]:
    mean = sum(odds[at] * count for at, count in counts.items()) / max(counts.total(), 1)
    return [odd - mean for odd in odds]


def _filled(labelled: Sequence[Mention]) -> dict[str, dict[str, float]]:
    events = Counter(mention.event.type for mention in labelled)
    fills = Counter((m.event.type, role) for m in labelled for role in {a.role for a in m.event.arguments})
    asked = sum(events[kind] for kind, _ in fills)
    usual = log((fills.total() + 1) / (asked - fills.total() + 1))
    found: dict[str, dict[str, float]] = {kind: {} for kind in events}
    for (kind, role), count in sorted(fills.items()):
        found[kind][role] = _FILLED_WEIGHT * (log((count + 1) / (events[kind] - count + 1)) - usual)
    return found
