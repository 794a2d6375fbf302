"""Turns an event into passages: a template and a stretch of text that fit in one pass of the model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import ceil
from random import Random

from pydantic import BaseModel

from rolecall.core.documents import Argument, Mention
from rolecall.core.errors import InputError
from rolecall.core.schema import Schema
from rolecall.core.text import Range, tokens, window
from rolecall.mile import templates
from rolecall.mile.backbone import Backbone
from rolecall.mile.settings import MileSettings
from rolecall.mile.vocabulary import Vocabulary, Word, trigger_words

SPAN_WORDS = (14, 64)
"""Bounds on the longest answer, which otherwise follows the labels."""

_ENOUGH_EVENTS = 300

_MARKS = 8
"""Room for the trigger's marks."""


class Layout(BaseModel):
    """What the labels decide about the shape of questions and answers."""

    roles_per_pass: int
    events: int = 0
    longest_span: int
    most_values: dict[str, int]
    """By role. Roles of one name share it across types, since one type's labels are few."""
    mean_values: dict[str, float]
    """By role, among the events that fill it."""
    overlapping_roles: list[tuple[str, str]] = []
    """Pairs of roles whose values overlap in some label, as a drug does with its treatment."""

    @property
    def few_labels(self) -> bool:
        return self.roles_per_pass == 1 and self.events < _ENOUGH_EVENTS

    @staticmethod
    def of(labelled: Sequence[Mention], roles_per_pass: int) -> "Layout":
        counts: dict[str, list[int]] = defaultdict(list)
        lengths, overlapping = [0], set()
        for mention in labelled:
            distinct = {(a.role, a.start, a.end): a for a in mention.event.arguments}.values()
            lengths += [sum(not piece.isspace() for piece in tokens(a.text)) for a in distinct]
            overlapping |= {(a.role, b.role) for a, b in permutations(distinct, 2) if a.overlaps(b)}
            for role, count in Counter(a.role for a in distinct).items():
                counts[role].append(count)
        return Layout(
            roles_per_pass=roles_per_pass,
            events=len(labelled),
            longest_span=min(max(*lengths, SPAN_WORDS[0]), SPAN_WORDS[1]),
            most_values={role: max(seen) for role, seen in counts.items()},
            mean_values={role: sum(seen) / len(seen) for role, seen in counts.items()},
            overlapping_roles=sorted(overlapping),
        )


@dataclass(frozen=True, eq=False)
class Passage:
    mention: Mention
    ids: list[int]
    prompt_length: int
    slots: dict[str, list[int]]
    """The token positions of each role's slots."""
    words: list[Word]
    first: list[int]
    """The position of each word's first token."""
    last: list[int]
    distances: list[int] | None
    """Words from the trigger, negative before it. None where the passage holds no trigger."""

    def gold(self, role: str, longest: int) -> list[Range]:
        """The first and last word of each labelled value that the passage holds."""
        starts = {word.start: number for number, word in enumerate(self.words)}
        ends = {word.end: number for number, word in enumerate(self.words)}
        found = {
            (starts[a.start], ends[a.end])
            for a in self.mention.event.arguments
            if a.role == role and a.start in starts and a.end in ends
        }
        return sorted((first, last) for first, last in found if 0 <= last - first < longest)

    def masked(self, share: float, mask: int, random: Random) -> list[int]:
        """The tokens, with that share of the words hidden. The question and the trigger stay."""
        ids = list(self.ids)
        for number, (first, last) in enumerate(zip(self.first, self.last, strict=True)):
            if random.random() < share and (not self.distances or self.distances[number]):
                ids[first : last + 1] = [mask] * (last + 1 - first)
        return ids

    def argument(self, role: str, first: int, last: int, probability: float) -> Argument:
        start, end = self.words[first].start, self.words[last].end
        text = self.mention.document.text[start:end]
        return Argument(
            role=role, text=text, start=start, end=end, confidence=round(probability, 4), source="mile"
        )


@dataclass(frozen=True)
class Reader:
    vocabulary: Vocabulary
    schema: Schema
    settings: MileSettings
    layout: Layout
    position_limit: int

    def for_partner(self, partner: Backbone) -> "Reader":
        """The same questions in the partner's tokens. It only points, and trains its top third."""
        frozen = 2 * partner.model.config.num_hidden_layers // 3
        settings = self.settings.model_copy(
            update={"head": "pointer", "retrieval": False, "frozen_layers": frozen}
        )
        return replace(
            self, vocabulary=partner.vocabulary, settings=settings, position_limit=partner.position_limit
        )

    def words(self, mention: Mention) -> list[Word]:
        """The event's window. Few labels cannot teach the model to judge distant words, so it is narrower."""
        radius = self.settings.window_words or (20 if self.layout.few_labels else 30)
        text = mention.document.text
        return self.vocabulary.words(text, window(text, mention.event.trigger, radius))

    def passages(self, mention: Mention) -> list[Passage]:
        """Passages that together ask every role about the whole window."""
        words, roles = self.words(mention), sorted(self.schema.types[mention.event.type].roles)
        groups = ceil(len(roles) / self.layout.roles_per_pass)
        return [p for group in range(groups) for p in self._ask(mention, roles[group::groups], words)]

    def _ask(self, mention: Mention, roles: list[str], words: list[Word]) -> Iterator[Passage]:
        event, vocabulary = mention.event, self.vocabulary
        prompt = list(vocabulary.opening)
        slots: dict[str, list[int]] = {role: [] for role in roles}
        for piece in templates.prompt(event, self.schema.types[event.type], roles):
            ids = vocabulary.ids(piece.text)
            if piece.role:
                slots[piece.role] += range(len(prompt), len(prompt) + max(len(ids), 1))
            prompt += ids
        prompt += vocabulary.middle
        if len(prompt) > self.position_limit // 2:
            if len(roles) == 1:
                raise InputError(f"the question for {event.type}/{roles[0]} is too long for the backbone")
            yield from self._ask(mention, roles[::2], words)
            yield from self._ask(mention, roles[1::2], words)
            return
        room = self.position_limit - len(prompt) - len(vocabulary.closing) - _MARKS
        for part in _overlapping(words, min(room, self.settings.passage_tokens)):
            marked = vocabulary.marked(part, event.trigger, len(prompt))
            inside = trigger_words(part, event.trigger)
            distances = [min(n - inside[0], 0) + max(n - inside[-1], 0) for n in range(len(part)) if inside]
            sequence = prompt + marked.ids + vocabulary.closing
            yield Passage(
                mention, sequence, len(prompt), slots, part, marked.first, marked.last, distances or None
            )


def _overlapping(words: list[Word], budget: int) -> Iterator[list[Word]]:
    """Runs of at most `budget` tokens. Each repeats a quarter of the last, so that a span stays whole."""
    start = 0
    while start < len(words):
        end, used = start + 1, len(words[start].ids)
        while end < len(words) and (used := used + len(words[end].ids)) <= budget:
            end += 1
        yield words[start:end]
        start = end if end == len(words) else end - (end - start) // 4
