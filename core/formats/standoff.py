"""What brat and Label Studio share: marked spans, some of them triggers that link to the others."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rolecall.core.documents import Span
from rolecall.core.formats.native import Record
from rolecall.core.grounding import absence, ground

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Mark:
    origin: str
    label: str
    spans: list[Span]
    """Several for a discontinuous mark, and none if it is not in the text."""


@dataclass
class MarkedEvent:
    type: str
    trigger: Mark | None
    links: list[tuple[str, Mark]] = field(default_factory=list)
    fields: Record = field(default_factory=dict)


@dataclass
class MarkedText:
    origin: str
    record: Record
    marks: list[Mark] = field(default_factory=list)
    events: list[MarkedEvent] | None = None


def mark(origin: str, label: str, text: str, pieces: Sequence[tuple[int, str]]) -> Mark:
    """Tools differ on line ends and emoji, so a piece that is not at its offset takes the nearest mention."""
    spans = []
    for offset, written in pieces:
        start, value = offset + len(written) - len(written.lstrip()), written.strip()
        if value and start >= 0 and text.startswith(value, start):
            spans.append(Span.of(text, start, start + len(value)))
        elif span := ground(text, value, Span(text="", start=start, end=start + 1)):
            spans.append(span)
        else:
            log.warning("%s: %s, so it is left out", origin, absence(text, label, written))
    return Mark(origin, label, spans)


def records(texts: Sequence[MarkedText]) -> Iterator[tuple[str, Record]]:
    """Where most events have no links, the unlinked marks beside an event are its arguments."""
    events = [event for text in texts for event in text.events or []]
    links_are_implied = sum(not event.links for event in events) > len(events) / 2
    implied = 0
    for text in texts:
        if text.events is None:
            yield text.origin, text.record
            continue
        used = {m for event in text.events for m in (event.trigger, *(linked for _, linked in event.links))}
        loose = [m for m in text.marks if m not in used and m.spans]
        bare = [event for event in text.events if not event.links]
        if links_are_implied and len(takers := bare or text.events) == 1:
            takers[0].links += [(m.label, m) for m in loose]
            implied += sum(takers[0].trigger is not None for _ in loose)
        else:
            for m in loose:
                value = " ".join(span.text for span in m.spans)
                log.warning(
                    "%s: the %s %r is linked to no event, so it is left out", m.origin, m.label, value
                )
        yield text.origin, text.record | {"events": [_event(event) for event in text.events]}
    if implied:
        log.warning(
            "Most events have no links, so %d unlinked spans went to the one event beside them", implied
        )


def _event(event: MarkedEvent) -> Record:
    trigger, *rest = event.trigger.spans if event.trigger and event.trigger.spans else [None]
    for piece in rest:
        assert event.trigger and piece
        log.warning("%s: a trigger is one span, so its part %r is left out", event.trigger.origin, piece.text)
    values = dict.fromkeys((role, span) for role, linked in event.links for span in linked.spans)
    arguments = [{"role": role, **dict(span)} for role, span in values]
    return event.fields | {"type": event.type, "trigger": trigger and dict(trigger), "arguments": arguments}
