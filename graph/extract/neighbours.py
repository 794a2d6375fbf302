"""Keeps two events of one type from taking each other's values."""

from collections.abc import Iterator, Sequence

from rolecall.core.checks import Change, enforce
from rolecall.core.documents import Argument, Document, Event, Mention, mentions
from rolecall.core.text import Range, sentence_around

CHECK = "belongs_to_another_event"


def kept_apart(document: Document) -> Iterator[tuple[Event, list[Change]]]:
    """Each event without the values that another of its type has in its own sentence.

    A name may carry over to a later event, so it stays there. A count never does.
    """
    owned = {
        (mention.event.type, value.role, value.start, value.end)
        for mention in mentions([document])
        for value in mention.event.arguments
        if _home(mention)[0] <= value.start < _home(mention)[1]
    }

    def is_borrowed(mention: Mention, value: Argument) -> bool:
        start, end = _home(mention)
        if (
            start <= value.start < end
            or (mention.event.type, value.role, value.start, value.end) not in owned
        ):
            return False
        return value.start >= end or bool(enforce(["needs_number"], value.role, mention, [value])[0])

    for mention in mentions([document]):
        values = mention.event.arguments
        kept = [value for value in values if not is_borrowed(mention, value)]
        changes = [
            Change(role=role, check=CHECK, before=_texts(values, role), after=_texts(kept, role))
            for role in dict.fromkeys(value.role for value in values if value not in kept)
        ]
        yield mention.event.model_copy(update={"arguments": kept}), changes


def _home(mention: Mention) -> Range:
    text, trigger = mention.document.text, mention.event.trigger
    return sentence_around(text, trigger) if trigger else (0, len(text))


def _texts(values: Sequence[Argument], role: str) -> list[str]:
    return [value.text for value in values if value.role == role]
