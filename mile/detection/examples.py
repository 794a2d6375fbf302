"""Turns labels into examples of words that are triggers, and of words that are not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from statistics import fmean
from typing import NamedTuple

from rolecall.core.documents import Document
from rolecall.mile.detection.candidates import Candidate, Lexicon, lemma_of

_FEWEST_FOR_A_SHARE = 200
"""Triggers whose lemma is in several documents."""

THOROUGH = 0.3
"""Under this share, labels are a sample of the events, and what they leave unmarked says nothing."""

_ROOM_FOR_CHANCE = 0.8
_MOST_NEGATIVES = 50_000


class Example(NamedTuple):
    text: str
    word: Candidate
    type: str | None
    """None for a word that is not a trigger."""
    weight: float = 1.0


def marked(labels: Sequence[Document], types: Sequence[str]) -> list[list[Example]]:
    """Each document's labelled triggers."""
    return [
        [
            Example(d.text, Candidate(lemma, trigger.start, trigger.end), event.type)
            for event in d.events or []
            if (trigger := event.trigger) and event.type in types and (lemma := lemma_of(trigger.text))
        ]
        for d in labels
    ]


def negatives(
    labels: Sequence[Document], triggers: Sequence[list[Example]], lexicon: Lexicon
) -> tuple[list[Example], float | None]:
    """The words that count against an event, and the share of trigger words that the labels mark.

    An unmarked word may be an event that nobody marked. Many thorough labels show how often that is so, and
    a word then loses only by being marked less often than triggers are at large (after Elkan and Noto,
    2008). With other labels it counts only where the user says that every event is marked, and then in full.
    """
    candidates = [lexicon.candidates([document.text])[0] for document in labels]
    share = _marked_share(triggers, candidates)
    least_rate = _ROOM_FOR_CHANCE * share if share and share >= THOROUGH else 0
    doubt = min(least_rate / (1 - least_rate), 1)
    found = [
        example
        for document, own, words in zip(labels, triggers, candidates, strict=True)
        for example in _unmarked(document, own, words, doubt)
        if example.weight
    ]
    if len(found) > _MOST_NEGATIVES:
        scale = len(found) / _MOST_NEGATIVES
        found = [e._replace(weight=e.weight * scale) for e in Random(0).sample(found, _MOST_NEGATIVES)]
    return found, share


def _unmarked(
    document: Document, triggers: Sequence[Example], words: Sequence[Candidate], doubt: float
) -> Iterator[Example]:
    def spelled(word: Candidate) -> str:
        return document.text[word.start : word.end]

    taken = {position for t in triggers for position in range(t.word.start, t.word.end)}
    free = [word for word in words if taken.isdisjoint(range(word.start, word.end))]
    # Even people who mean to mark every event miss many, so a measured doubt outranks their word.
    is_complete = document.all_events_marked and len(triggers) == len(document.events or []) and not doubt
    if document.events == [] or is_complete:
        return (Example(document.text, word, None) for word in free)
    # People mark a word once and pass over its repeats, so a document has one say about each word.
    chosen, uses = {spelled(t.word) for t in triggers}, Counter(map(spelled, free))
    return (
        Example(document.text, w, None, doubt / uses[spelled(w)]) for w in free if spelled(w) not in chosen
    )


def _marked_share(triggers: Sequence[list[Example]], candidates: Sequence[list[Candidate]]) -> float | None:
    """For the average trigger, the share of the other documents with its lemma that mark it too."""
    marking = Counter(lemma for own in triggers for lemma in {t.word.lemma for t in own})
    holding = Counter(
        lemma
        for own, words in zip(triggers, candidates, strict=True)
        for lemma in {word.lemma for word in [*words, *(t.word for t in own)]}
    )
    shares = [
        (n - 1) / (holding[lemma] - 1) for lemma, n in marking.items() if holding[lemma] > 1 for _ in range(n)
    ]
    return fmean(shares) if len(shares) >= _FEWEST_FOR_A_SHARE else None
