"""Documents as rows: the table of results, and the label sheet. Each has one event a row."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from rolecall.core.documents import Argument, Document, Event, beside
from rolecall.core.formats import cells, sheet
from rolecall.core.formats.normalise import Kind, normalised
from rolecall.core.formats.table_files import Corrected, Header
from rolecall.core.grounding import occurrences
from rolecall.core.schema import Schema, fold
from rolecall.core.text import Range, sentence_around

_FIRST: Header = {"id": str, "file": str, "page": int, "type": str, "trigger": str}
_LAST: Header = {
    **{"evidence": str, "confidence": float, "event_confidence": float},
    **{"review": str, "corrected": str, "status": str, "error": str},
}
_NO_EVENT = Event(type="")


class Contents:
    """What the documents hold, which decides the columns. It grows with the names met, not the documents."""

    def __init__(self, schema: Schema | None) -> None:
        types = (schema or Schema()).types
        self.roles: dict[str, str] = {}
        for role in (role for kind in types.values() for role in kind.roles):
            self.roles.setdefault(fold(role), role)
        self.kinds: dict[tuple[str, str], Kind] = {
            (fold(name), fold(role)): about.type
            for name, kind in types.items()
            for role, about in kind.roles.items()
            if about.type
        }
        self.fields: dict[str, set[type]] = {}
        self.documents = self.results = self.failed = self.without_events = self.events = self.longest = 0
        self.has_files = self.has_complete = False

    def add(self, document: Document) -> None:
        self.documents += 1
        self.results += document.status is not None
        self.failed += document.status == "failed"
        self.without_events += document.status != "failed" and not document.events
        self.events += len(document.events or [])
        self.longest = max(self.longest, len(document.text))
        self.has_files |= bool(document.file)
        self.has_complete |= document.all_events_marked
        for event in document.events or [_NO_EVENT]:
            for argument in event.arguments:
                self.roles.setdefault(fold(argument.role), argument.role)
            for name, value in _fields(document, event).items():
                kind = str if type(value) is int and abs(value) >= 2**63 else type(value)
                self.fields.setdefault(name, set()).update([] if value is None else [kind])

    def field_types(self) -> dict[str, type]:
        kinds: list[tuple[set[type], type]] = [({bool}, bool), ({int}, int), ({int, float}, float)]
        return {
            name: next((kind for held, kind in kinds if met and met <= held), str)
            for name, met in self.fields.items()
        }

    def normalised(self, document: Document, event: Event, argument: Argument) -> date | int | float | None:
        kind = self.kinds.get((fold(event.type), fold(argument.role)))
        return normalised(kind, argument.text, document.text) if kind else None


def _fields(document: Document, event: Event) -> dict[str, Any]:
    return document.fields | {f"event_{k}" if k in document.fields else k: v for k, v in event.fields.items()}


def _by_role(event: Event) -> dict[str, list[Argument]]:
    grouped: dict[str, list[Argument]] = {}
    for argument in event.arguments:
        grouped.setdefault(fold(argument.role), []).append(argument)
    return grouped


def evidence(document: Document, event: Event) -> list[Range]:
    """The sentences that hold the trigger and the values, with neighbours joined."""
    passages: list[Range] = []
    spans = filter(None, [event.trigger, *event.arguments])
    for start, end in sorted(sentence_around(document.text, span) for span in spans):
        if passages and start <= passages[-1][1]:
            start, end = passages[-1][0], max(end, passages.pop()[1])
        passages.append((start, end))
    return passages


def page(document: Document, event: Event) -> int | None:
    span = event.trigger or min(event.arguments, key=lambda argument: argument.start, default=None)
    return document.page_of(span.start) if span else None


def confidence(event: Event) -> float | None:
    """That of the event's least certain part."""
    known = [event.confidence, *(argument.confidence for argument in event.arguments)]
    return min((value for value in known if value is not None), default=None)


def results_table(documents: Iterable[Document], contents: Contents) -> tuple[Header, Iterator[list[Any]]]:
    """A document that failed or has no event gets a row too."""
    slots: list[tuple[str, Kind | None]] = []
    header = dict(_FIRST)
    for key, role in contents.roles.items():
        name = f"role_{role}" if key in _FIRST or key in _LAST else role
        for kind in (None, *dict.fromkeys(k for (_, r), k in contents.kinds.items() if r == key)):
            slots.append((key, kind))
            header |= beside(
                header, {f"{name}_as_{kind}": date if kind == "date" else float} if kind else {name: str}
            )
    header |= _LAST
    header |= beside(header, contents.field_types())

    def cell(document: Document, event: Event, values: list[Argument], kind: Kind | None) -> Any:
        if kind:
            readings = {contents.normalised(document, event, value) for value in values}
            is_declared = contents.kinds.get((fold(event.type), fold(values[0].role))) == kind
            return readings.pop() if is_declared and len(readings) == 1 else None
        text = cells.SEPARATOR.join(value.text for value in values)
        return Corrected(text) if any(value.source == "user" for value in values) else text

    def row(document: Document, event: Event) -> list[Any]:
        values, fields = _by_role(event), _fields(document, event)
        passages = (" ".join(document.text[start:end].split()) for start, end in evidence(document, event))
        corrected = dict.fromkeys(argument.role for argument in event.arguments if argument.source == "user")
        status = "no event" if event is _NO_EVENT and document.status != "failed" else document.status
        return [
            *(document.id, document.file, page(document, event), event.type or None),
            event.trigger and event.trigger.text,
            *(cell(document, event, values[key], kind) if key in values else None for key, kind in slots),
            *(" … ".join(passages) or None, confidence(event), event.confidence, event.review),
            *(cells.SEPARATOR.join(corrected) or None, status, document.error),
            *map(fields.get, contents.fields),
        ]

    return header, (row(d, event) for d in documents for event in d.events or [_NO_EVENT])


def label_sheet(documents: Iterable[Document], contents: Contents) -> tuple[Header, Iterator[list[Any]]]:
    """Reads back as the same spans. The text stands once, in a document's first row."""
    optional = {"file": contents.has_files, "all_events_marked": contents.has_complete}
    known = [name for name in sheet.COLUMNS if optional.get(name, True)]
    header: dict[str, type] = dict.fromkeys([*known, *map(sheet.role_column, contents.roles.values())], str)
    header |= beside(
        header, {sheet.NOTE_PREFIX + name: kind for name, kind in contents.field_types().items()}
    )

    def row(document: Document, event: Event, is_first: bool) -> list[Any]:
        values, fields, trigger = _by_role(event), _fields(document, event), event.trigger
        is_repeated = trigger and len(occurrences(document.text, trigger.text)) > 1
        ours = {
            "id": document.id,
            "text": document.text if is_first else None,
            "file": document.file if is_first else None,
            "type": sheet.UNLABELLED if document.events is None else event.type or None,
            "trigger": trigger
            and (cells.pinned(trigger) if is_repeated else cells.write_cell([trigger], document.text, None)),
            "all_events_marked": "yes" if document.all_events_marked else None,
        }
        return [
            *map(ours.get, known),
            *(
                cells.write_cell(values[key], document.text, trigger) if key in values else None
                for key in contents.roles
            ),
            *map(fields.get, contents.fields),
        ]

    rows = (row(d, event, n == 0) for d in documents for n, event in enumerate(d.events or [_NO_EVENT]))
    return header, rows
