"""The label sheet: one event a row, and a column for each role."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rolecall.core.documents import Span
from rolecall.core.errors import InputError
from rolecall.core.formats.cells import Value, is_blank, nearest, read_cell
from rolecall.core.formats.native import Absent, Record
from rolecall.core.formats.paths import Names
from rolecall.core.formats.tables import Row, column_key, find_column, read_table
from rolecall.core.formats.texts import read_text_file
from rolecall.core.grounding import absence
from rolecall.core.schema import fold

log = logging.getLogger(__name__)

COLUMNS = {
    "id": ("id", "doc id", "document id"),
    "text": ("text",),
    "file": ("file", "file name", "filename"),
    "type": ("type", "event type"),
    "trigger": ("trigger", "trigger word"),
    "all_events_marked": ("all events marked",),
}
ROLE_PREFIX = "role:"
"""Marks a role whose name would otherwise be taken for another kind of column."""
NOTE_PREFIX = "#"
NO_EVENT = {"none", "no event"}
UNLABELLED = "?"
"""The type of a text that nobody has read yet, which must not count as one with no event."""

_NOTES = {"note", "notes", "comment", "comments", "remarks", "annotator", "unnamed: 0"}
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}
_REPEAT = re.compile(r" \(\d+\)$")
_PROBLEMS_SHOWN = 20
_WANTED = "a label sheet needs the columns `type`, and `text` or `file`"


def is_sheet_header(columns: Sequence[str]) -> bool:
    has_text = find_column(columns, *COLUMNS["text"], *COLUMNS["file"])
    return bool(has_text and find_column(columns, *COLUMNS["type"]))


def role_column(role: str) -> str:
    """The header under which a role reads back as itself."""
    taken = _NOTES.union(*COLUMNS.values(), ["status"])
    is_special = (
        column_key(role) in taken or role.startswith((NOTE_PREFIX, ROLE_PREFIX)) or _REPEAT.search(role)
    )
    return ROLE_PREFIX + role if is_special else role


@dataclass
class _Row:
    origin: str
    known: dict[str, Any]
    other: dict[str, Any]
    values: dict[str, list[Value]] = field(default_factory=dict)


@dataclass
class _Document:
    record: Record
    rows: list[_Row] = field(default_factory=list)


def read_sheet(path: Path, absent: Absent) -> Iterator[tuple[str, Record]]:
    """Each document with its origin. Every problem in the sheet is reported at once."""
    problems: list[str] = []
    documents = _documents(
        [_split(row) for row in read_table(path, is_sheet_header, _WANTED)], path, problems
    )
    rows = [row for document in documents for row in document.rows]
    for document in documents:
        for row in document.rows:
            candidates = {name: cell for name, cell in row.other.items() if not _is_note(name)}
            row.values = {name: read_cell(cell, document.record["text"]) for name, cell in candidates.items()}
    notes = _note_columns(rows, path)
    of_events = {n for n in notes if any(len({str(r.other.get(n)) for r in d.rows}) > 1 for d in documents)}
    for document in documents:
        events: list[Record] = []
        for row in document.rows:
            values = [
                (_role(name, row.other), *value)
                for name, found in row.values.items()
                for value in (found if name not in notes else [])
            ]
            event = _event(row, values, document.record["text"], events, absent, problems)
            events += [_notes(row, of_events) | event] if event else []
        fields = _notes(document.rows[0], notes - of_events)
        waits = not events and any(str(row.known.get("type")).strip() == UNLABELLED for row in document.rows)
        document.record = fields | document.record | {"events": None if waits else events}
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return ((document.rows[0].origin, document.record) for document in documents)


def _split(row: Row) -> _Row:
    other, known = dict(row.cells), {}
    if {"evidence", "corrected", "status", "error"} <= other.keys():
        raise InputError(f"{row.origin}: a table of results has no offsets. Use results written as .jsonl")
    for name, spellings in COLUMNS.items():
        if column := find_column(other, *spellings):
            known[name] = other.pop(column)
            if (again := find_column(other, f"{column} (2)")) and other.pop(again) not in (None, known[name]):
                raise InputError(f"{row.origin}: there are two `{column}` columns, and they differ")
    return _Row(row.origin, known, other)


def _documents(rows: Sequence[_Row], sheet: Path, problems: list[str]) -> list[_Document]:
    """Rows of one document share an id or a text. A row with neither goes on from the row above."""
    by_id: dict[str, _Document] = {}
    by_text: dict[object, _Document] = {}
    documents: list[_Document] = []
    files: dict[str, Record] = {}
    document = None
    for row in rows:
        name = None if row.known.get("id") is None else str(row.known["id"]).strip()
        try:
            content = _content(row, sheet, files)
            key = content and (content.get("file"), content["text"].strip())
            document = by_id.get(name) if name else by_text.get(key) if content else document
            if document is None and content is None:
                raise InputError("the row has no text")
            if document and content and document.record["text"].strip() != content["text"].strip():
                raise InputError(
                    f"the id {name!r} is already taken by a different text, at {document.rows[0].origin}"
                )
            complete = _yes_or_no(row.known.get("all_events_marked"))
        except InputError as error:
            problems.append(f"{row.origin}: {error}")
            continue
        if document is None:
            documents.append(document := _Document((content or {}) | ({"id": name} if name else {})))
            by_text[key] = by_id[name or ""] = document
        document.record |= {"all_events_marked": True} if complete else {}
        if not any((row.known, row.other) == (earlier.known, earlier.other) for earlier in document.rows):
            document.rows.append(row)
    return documents


def _content(row: _Row, sheet: Path, files: dict[str, Record]) -> Record | None:
    text, file = row.known.get("text"), str(row.known.get("file") or "").strip()
    if text is not None:
        return {"text": str(text)} | ({"file": file} if file else {})
    if file and file not in files:
        written = Path(file.replace("\\", "/"))
        path = next((p for p in (sheet.parent / written, written) if p.is_file()), sheet.parent / written)
        # The name that `extract` gives the same file, so that `evaluate` can pair the two.
        top = (
            path
            if written.is_absolute()
            else path.parents[len(written.parts) - 2]
            if written.parent.name
            else path
        )
        name = Names([top]).of(path)
        files[file] = read_text_file(path) | {"id": name, "file": name}
    return files.get(file)


def _yes_or_no(cell: Any) -> bool:
    if not is_blank(cell) and fold(str(cell)) not in _YES | _NO:
        raise InputError(f"all_events_marked is yes or no, not {cell!r}")
    return fold(str(cell)) in _YES


def _is_note(column: str) -> bool:
    return column.startswith(NOTE_PREFIX) or column_key(column) in _NOTES


def _note_columns(rows: Sequence[_Row], path: Path) -> set[str]:
    """Columns that are not roles: those named so, and those whose cells are never words of the text."""
    notes = set()
    for column in dict.fromkeys(name for row in rows for name in row.other):
        cells = [values for row in rows if (values := row.values.get(column))]
        in_text = any(places for values in cells for _, places in values)
        if _is_note(column):
            notes.add(column)
        elif len(cells) >= 3 and not in_text and not column.startswith(ROLE_PREFIX):
            log.warning(
                "%s: no cell of the column %r is in its text, so it is not read as a role", path, column
            )
            notes.add(column)
    return notes


def _notes(row: _Row, columns: set[str]) -> Record:
    filled = {name: cell for name, cell in row.other.items() if name in columns and cell is not None}
    return {name.removeprefix(NOTE_PREFIX).strip() or "number": cell for name, cell in filled.items()}


def _role(column: str, columns: Iterable[str]) -> str:
    if column.startswith(ROLE_PREFIX):
        return column.removeprefix(ROLE_PREFIX)
    return find_column(columns, _REPEAT.sub("", column)) or column if _REPEAT.search(column) else column


def _event(
    row: _Row,
    values: list[tuple[str, str, list[Span]]],
    text: str,
    earlier: Sequence[Record],
    absent: Absent,
    problems: list[str],
) -> Record | None:
    kind, typed = row.known.get("type"), row.known.get("trigger")
    triggers = read_cell(typed, text)
    if is_blank(kind) or fold(str(kind)) in NO_EVENT:
        if values or triggers:
            problems.append(f"{row.origin}: the row has a trigger or a value, but no type")
        return None
    if len(triggers) > 1:
        problems.append(f"{row.origin}: {typed!r} is not one trigger. Give each event a row")
    checked = [("trigger", *trigger) for trigger in triggers] + (values if absent is Absent.REFUSE else [])
    problems += [
        f"{row.origin}: {absence(text, role, value)}" for role, value, places in checked if not places
    ]
    taken = {e["trigger"]["start"] for e in earlier if e["trigger"] and fold(e["type"]) == fold(str(kind))}

    def rank(mention: Span) -> tuple[bool, int]:
        distances = (nearest(places, mention).distance(mention) for *_, places in values if places)
        return mention.start in taken, sum(distances)

    mentions = triggers[0][1] if triggers else []
    trigger = min(mentions, key=rank) if len(mentions) > 1 else next(iter(mentions), None)
    arguments = [
        {"role": role, **(vars(nearest(places, trigger)) if places else {"text": value})}
        for role, value, places in values
    ]
    return {"type": str(kind), "trigger": trigger and vars(trigger), "arguments": arguments}
