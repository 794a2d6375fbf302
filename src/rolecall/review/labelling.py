"""The labels that reviews make, and which documents to label next."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

from rolecall.core.documents import Document, mentions
from rolecall.core.fingerprint import fingerprint
from rolecall.core.text import tokens
from rolecall.memory.corrections import Corrections
from rolecall.memory.labels import FROM_REVIEW, LabelStore
from rolecall.memory.listing import Listed, Listing
from rolecall.memory.record import Record

_CANDIDATES = 200
_LABELS_COMPARED = 100
_CHARACTERS_COMPARED = 1500


def labels(record: Record) -> list[Document]:
    found = {document.id: document for document in LabelStore(record).all()}
    listing = Listing(record)
    for name, text, verdicts in Corrections(record).texts():
        current, earlier = listing.get(name), found.get(name)
        source = current if current and current.text == text else None
        label, is_done = source or Document(id=name, text=text), verdicts.state == "done"
        if verdicts.state == "new":
            continue
        if earlier and earlier.text == text:
            # The earlier labels stand for the events that the user has not dealt with.
            verdicts = verdicts.over(earlier.events or [])
            label, events = earlier, [verdict.now for verdict in verdicts.events if verdict.now]
        else:
            events = verdicts.reviewed
            if earlier or not source:
                name = f"{name}@{fingerprint(text)[:8]}"
        if not (events or is_done):
            # Only a finished document says that a text has no event.
            found.pop(name, None)
            continue
        found[name] = label.model_copy(
            update={
                "id": name,
                "events": events,
                "all_events_marked": label.all_events_marked or (is_done and verdicts.searched),
                "status": None,
                "error": None,
                "fields": label.fields | {FROM_REVIEW: True},
            }
        )
    return [_without_guesswork(label) for label in found.values()]


def unmarked(label: Document) -> Document:
    return label.model_copy(update={"fields": {k: v for k, v in label.fields.items() if k != FROM_REVIEW}})


def most_useful(listing: Listing, known: Sequence[Document], count: int) -> list[Listed]:
    """Takes, each time, the best mix of doubt, need for its type, and difference from those before it."""
    words = {name: _words(text) for name, text in listing.least_certain_of_each_type(_CANDIDATES)}
    left = {row.id: row for row in listing.rows(words)}
    labelled = Counter(mention.event.type for mention in mentions(known))
    likeness = dict.fromkeys(left, 0.0)

    def compare_with(other: set[str]) -> None:
        for name in left:
            shared = len(words[name] & other)
            likeness[name] = max(likeness[name], shared / max(len(words[name]) + len(other) - shared, 1))

    def worth(row: Listed) -> float:
        doubt = 0.5 if row.certainty is None else 1 - row.certainty
        fewest = min((labelled[kind] for kind in row.types), default=len(known))
        return (0.1 + doubt) * (1 - likeness[row.id]) / sqrt(1 + fewest)

    for label in known[-_LABELS_COMPARED:]:
        compare_with(_words(label.text))
    chosen: list[Listed] = []
    while left and len(chosen) < count:
        chosen.append(left.pop(max(left.values(), key=worth).id))
        labelled.update(chosen[-1].types)
        compare_with(words[chosen[-1].id])
    return chosen


def _without_guesswork(label: Document) -> Document:
    """A label is a fact, whichever model first suggested it and however sure that was."""
    plain = {"confidence": None, "source": None}
    events = [
        e.model_copy(
            update={"confidence": None, "arguments": [a.model_copy(update=plain) for a in e.arguments]}
        )
        for e in label.events or []
    ]
    return label.model_copy(update={"events": events}) if events else label


def _words(text: str) -> set[str]:
    return {token for token in tokens(text[:_CHARACTERS_COMPARED].casefold()) if token.isalpha()}
