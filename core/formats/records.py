"""Reads files of many documents, in any label format, which is recognised by its suffix and content."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from rolecall.core import limits
from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import blame, read_json_values
from rolecall.core.formats import brat, docee, label_studio, native, paths, phee, standoff, tables, tokenized
from rolecall.core.formats.native import Absent, Record
from rolecall.core.formats.sheet import read_sheet

Source = Path | Document | Mapping[str, Any]

JSON_SUFFIXES = (".jsonl", ".jsonlines", ".ndjson", ".json")

# The first format whose keys a record has is its format.
_TRANSLATORS: list[tuple[set[str], Callable[[Record], Record]]] = [
    ({"doc_key", "evt_triggers"}, tokenized.rams),
    ({"event_mentions", "sentences"}, tokenized.wikievents),
    ({"event_mentions", "tokens"}, tokenized.textee),
    ({"context", "annotations"}, phee.phee),
]


def read_documents(sources: Iterable[Source], absent: Absent) -> list[Document]:
    """Files, folders and globs, and records or documents in memory, which are checked in the same way."""
    documents: dict[str, Document] = {}
    for position, source in enumerate(sources, 1):
        for document in (
            _read(source, absent) if isinstance(source, Path) else [in_memory(source, position, absent)]
        ):
            first = documents.get(document.id)
            documents[document.id] = merge(first, document) if first else document
    return list(documents.values())


def in_memory(source: Document | Mapping[str, Any], position: int, absent: Absent) -> Document:
    record = source.to_json() if isinstance(source, Document) else dict(source)
    with blame(f"document {position}"):
        # A row of a DataFrame holds dates and NaN, which results could not store.
        limits.check_nesting(record)
        record = json.loads(to_json(record, inf_nan_mode="null", fallback=str))
    return _build(record, f"document {position}", f"document-{position}", absent)


def _read(given: Path, absent: Absent) -> Iterator[Document]:
    files = paths.expand(given)
    if annotated := [file for file in files if file.suffix.lower() == brat.SUFFIX]:
        names = paths.Names([given])
        texts = [brat.read_brat(file, names.of(file.with_suffix(".txt"))) for file in annotated]
        yield from built(standoff.records(texts), given, given.stem, absent)
    if files != [given]:
        files = [file for file in files if file.suffix.lower() in JSON_SUFFIXES + tables.SUFFIXES]
    if not (files or annotated):
        raise InputError(f"{given}: no label files here")
    for file in (file for file in files if file not in annotated):
        is_sheet = file.suffix.lower() in tables.SUFFIXES
        yield from built(
            read_sheet(file, absent) if is_sheet else json_records(file), file, file.stem, absent
        )


def built(records: Iterable[tuple[str, Any]], file: Path, stem: str, absent: Absent) -> Iterator[Document]:
    """A record with no id is named after `stem` and its number."""
    number = 0
    for number, (origin, record) in enumerate(records, 1):
        yield _build(record, origin, f"{stem}-{number}", absent)
    if not number:
        raise InputError(f"{file}: the file holds no documents")


def json_records(path: Path) -> Iterator[tuple[str, Any]]:
    items = _items(path)
    for origin, first in items:
        if isinstance(first, dict) and {"annotation_id", "annotator", "lead_time"} <= first.keys():
            raise InputError(f"{origin}: Label Studio's JSON-MIN export drops the relations. Export as JSON")
        every = chain([(origin, first)], items)
        yield from label_studio.read_tasks(every) if label_studio.is_task(first) else every


def _items(path: Path) -> Iterator[tuple[str, Any]]:
    for origin, value in read_json_values(path):
        # An array may be wrapped, as in {"documents": [...]}.
        if isinstance(value, dict) and len(value) == 1 and "events" not in value:
            value = next((inner for inner in value.values() if isinstance(inner, list)), value)
        if isinstance(value, list):
            yield from ((f"{origin}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield origin, value


def _build(record: Any, origin: str, default_id: str, absent: Absent) -> Document:
    with blame(origin):
        if isinstance(record, list):
            record, absent = docee.docee(record), Absent.DROP if absent is Absent.REFUSE else absent
        elif isinstance(record, dict):
            record = next(
                (translate(record) for keys, translate in _TRANSLATORS if keys <= record.keys()), record
            )
        return native.build(record, origin, default_id, absent)


def merge(first: Document, again: Document) -> Document:
    """A document may be listed once for each of its events."""
    if (first.text, first.fields) != (again.text, again.fields):
        raise taken(again.id, again.origin, first.origin)
    new = [event for event in again.events or [] if event not in (first.events or [])]
    events = first.events if again.events is None else (first.events or []) + new
    marked = first.all_events_marked or again.all_events_marked
    return first.model_copy(update={"events": events, "all_events_marked": marked})


def taken(name: str, origin: str, first_origin: str) -> InputError:
    return InputError(
        f"{origin}: the id {name!r} is already taken by a different document, at {first_origin}"
    )
