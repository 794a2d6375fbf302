"""Reads every supported label format, recognised by its content, and writes our own."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import blame, read_json_values, write_text
from rolecall.core.formats import docee, native, phee, tokenized
from rolecall.core.formats.native import Absent, Record
from rolecall.core.formats.schemas import read_schema

__all__ = [
    "check_output",
    "read_documents",
    "read_labels",
    "read_results",
    "read_schema",
    "to_jsonl",
    "write_documents",
]

# The first format whose keys a record has is its format.
_TRANSLATORS: list[tuple[set[str], Callable[[Record], Record]]] = [
    ({"doc_key", "evt_triggers"}, tokenized.rams),
    ({"event_mentions", "sentences"}, tokenized.wikievents),
    ({"event_mentions", "tokens"}, tokenized.textee),
    ({"context", "annotations"}, phee.phee),
]
_OUTPUT_SUFFIXES = (".jsonl", ".jsonlines", ".ndjson")


def read_labels(*paths: Path) -> list[Document]:
    """Labelled documents, with every trigger and argument on exact offsets."""
    return read_documents(paths, Absent.REFUSE)


def read_results(*paths: Path) -> list[Document]:
    """Results to score. A value that is not in its text becomes an empty span, which counts as wrong."""
    return read_documents(paths, Absent.KEEP_EMPTY)


def to_jsonl(documents: Iterable[Document]) -> str:
    lines = "".join(json.dumps(document.to_json(), ensure_ascii=False) + "\n" for document in documents)
    # Legal inside a JSON string, but many line readers split on them.
    return lines.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _OUTPUT_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: the output is a JSON Lines file, so its name must end in .jsonl")


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    check_output(path)
    write_text(path, to_jsonl(documents))


def read_documents(sources: Iterable[Path | Document | Mapping[str, Any]], absent: Absent) -> list[Document]:
    """Files, and records or documents in memory, which are checked in the same way."""
    documents: dict[str, Document] = {}
    for position, source in enumerate(sources, 1):
        if isinstance(source, Path):
            found = [
                (origin, f"{source.stem}-{n}", record)
                for n, (origin, record) in enumerate(_records(source), 1)
            ]
            if not found:
                raise InputError(f"{source}: the file holds no documents")
        else:
            record = source.to_json() if isinstance(source, Document) else dict(source)
            found = [(f"document {position}", f"document-{position}", record)]
        for origin, default_id, record in found:
            with blame(origin):
                document = _build(record, origin, default_id, absent)
                first = documents.get(document.id)
                documents[document.id] = _merge(first, document) if first else document
    return list(documents.values())


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    for origin, value in read_json_values(path):
        if isinstance(value, list):
            yield from ((f"{origin}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield origin, value


def _build(record: Any, origin: str, default_id: str, absent: Absent) -> Document:
    if isinstance(record, list):
        record, absent = docee.docee(record), Absent.DROP if absent is Absent.REFUSE else absent
    elif isinstance(record, dict):
        record = next(
            (translate(record) for keys, translate in _TRANSLATORS if keys <= record.keys()), record
        )
    return native.build(record, origin, default_id, absent)


def _merge(first: Document, again: Document) -> Document:
    """A document may be listed once for each of its events."""
    if (first.text, first.fields) != (again.text, again.fields):
        raise ValueError(f"the id {again.id!r} is already taken by a different document, at {first.origin}")
    new = [event for event in again.events or [] if event not in (first.events or [])]
    return first.model_copy(update={"events": (first.events or []) + new}) if new else first
