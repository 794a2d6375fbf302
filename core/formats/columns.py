"""Tables as inputs to extraction: one column is the text, and the others pass through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from rolecall.core.documents import beside
from rolecall.core.errors import InputError
from rolecall.core.formats import sheet
from rolecall.core.formats.native import Absent, Record
from rolecall.core.formats.tables import Row, find_column, read_table
from rolecall.core.schema import fold

_TEXT_NAMES = ("narrative", "body", "content", "description", "article", "sentence", "message")


@dataclass(frozen=True)
class Columns:
    """Which columns, or JSON keys, hold the text and the id. An empty `id` numbers the rows."""

    text: str | None = None
    id: str | None = None

    def read(self, path: Path, name: str) -> Iterator[tuple[str, Record]]:
        wanted = (
            f"no column is named {self.text!r}" if self.text else "name the text's column with --text-column"
        )
        rows = read_table(path, self._is_header, wanted)
        for first in rows:
            if self._gives_events(list(first.cells)):
                yield from sheet.read_sheet(path, Absent.IGNORE_ALL)
                return
            yield from ((row.origin, self._record(row, name)) for row in chain([first], rows))

    def renamed(self, record: Any) -> Any:
        """A JSON record with its text and id under those keys."""
        if not isinstance(record, dict):
            return record
        record = dict(record)
        for ours, theirs in (("text", self.text), ("id", self.id)):
            if theirs == "" or (theirs and theirs != ours and theirs in record):
                value = record.pop(theirs, None)
                record = {ours: value} | beside([ours], record)
        return record

    def _is_header(self, columns: Sequence[str]) -> bool:
        return bool(self._text_column(columns)) or self._gives_events(columns)

    def _gives_events(self, columns: Sequence[str]) -> bool:
        """A `type` column alone may well be the user's own."""
        has_trigger = find_column(columns, *sheet.COLUMNS["trigger"])
        return bool(has_trigger) and not self.text and sheet.is_sheet_header(columns)

    def _text_column(self, columns: Sequence[str]) -> str | None:
        if self.text:
            return find_column(columns, self.text)
        likely = [column for name in _TEXT_NAMES if (column := find_column(columns, name))]
        return find_column(columns, "text") or (likely[0] if len(likely) == 1 else None)

    def _record(self, row: Row, file: str) -> Record:
        cells = dict(row.cells)
        text = cells.pop(self._text_column(list(cells)) or "", None)
        column = None if self.id == "" else find_column(cells, self.id or "id")
        if self.id and not column:
            raise InputError(f"{row.origin}: no column is named {self.id!r}")
        name = cells.pop(column) if column else None
        # A row with no text has no event, and keeps its place in the output.
        record = {"id": name, "text": "", "events": []} if text is None else {"id": name, "text": str(text)}
        taken = [key for key in cells if fold(key) in ("id", "text", "events") or key in ("status", "error")]
        return record | ({} if "file" in cells else {"file": file}) | beside(taken, cells)
