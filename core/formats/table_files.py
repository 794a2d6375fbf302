"""Writes rows as CSV, TSV, XLSX or Parquet, a row at a time. Text stays text, whatever it starts with."""

import csv
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from rolecall.core.errors import RolecallError
from rolecall.core.files import replacing
from rolecall.core.formats.tables import FORMULA

if TYPE_CHECKING:
    import pyarrow

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_CHARACTERS = 32_767
EXCEL_ROWS = 1_048_576

_EXCEL_COLUMNS = 16_384
_WIDE = ("text", "evidence", "error")
_BATCH = 1000

Header = Mapping[str, type]
"""Each column's name, and the type that it has in Parquet: str, int, float, bool or date."""


class Corrected(NamedTuple):
    """A cell that a user set, which a workbook shades."""

    value: str


def write_table(path: Path, header: Header, rows: Iterable[Sequence[Any]]) -> None:
    """In the format of the suffix, all or nothing."""
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".xlsx":
            _workbook(partial, header, rows, path)
        elif suffix == ".parquet":
            _parquet(partial, header, rows)
        else:
            _delimited(partial, header, rows, "\t" if suffix == ".tsv" else ",")


def as_text(cell: Any) -> str:
    if isinstance(cell, Corrected):
        return cell.value
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else str(cell)


def _delimited(path: Path, header: Header, rows: Iterable[Sequence[Any]], delimiter: str) -> None:
    def guarded(cell: Any) -> Any:
        if cell is None or isinstance(cell, int | float):
            return cell
        return f"'{text}" if FORMULA.match(text := as_text(cell)) else text

    # Without the byte order mark, Excel reads UTF-8 as the system's code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerow(map(guarded, header))
        writer.writerows(map(guarded, row) for row in rows)


def _workbook(path: Path, header: Header, rows: Iterable[Sequence[Any]], shown: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    if len(header) > _EXCEL_COLUMNS:
        raise RolecallError(f"{shown}: a workbook holds {_EXCEL_COLUMNS:,} columns. Write .csv or .parquet")
    try:
        with (
            TemporaryDirectory() as scratch,
            Workbook(path, {"constant_memory": True, "tmpdir": scratch}) as book,
        ):
            book.use_zip64()
            cut = _fill(book, header, iter(rows))
    except XlsxFileError as error:
        raise RolecallError(f"{shown}: {error}") from None
    if cut:
        log.warning("%s: %d cells are longer than Excel allows, and end in `[cut]`", shown, cut)


def _fill(book: Any, header: Header, rows: Iterator[Sequence[Any]]) -> int:
    """Rows past a sheet's last go on in another. Returns how many cells were too long."""
    # With the format `@`, text stays text also after someone edits the cell.
    text, bold = book.add_format({"num_format": "@"}), book.add_format({"num_format": "@", "bold": True})
    shaded = book.add_format({"num_format": "@", "bg_color": "#FFF2CC"})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    cut, following = 0, list(islice(rows, 1))
    while following or not book.worksheets():
        sheet = book.add_worksheet(f"events {len(book.worksheets()) + 1}" if book.worksheets() else "events")
        sheet.freeze_panes(1, 0)
        for column, (name, kind) in enumerate(header.items()):
            width = 70 if name in _WIDE else max(len(name) + 4, 20 if kind is str else 11)
            sheet.set_column(column, column, width, text if kind is str else None)
            sheet.write_string(0, column, name, bold)
        number = 0
        for part in (following, islice(rows, EXCEL_ROWS - 2)):
            for row in part:
                number += 1
                for column, cell in enumerate(row):
                    if cell is None:
                        continue
                    if isinstance(cell, date) and cell.year >= 1900:
                        sheet.write_datetime(number, column, cell, day)
                    elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):
                        sheet.write(number, column, cell)
                    else:
                        value = as_text(cell)
                        if len(value) > EXCEL_CHARACTERS:
                            value, cut = value[: EXCEL_CHARACTERS - 6] + " [cut]", cut + 1
                        _write_text(
                            sheet, number, column, value, shaded if isinstance(cell, Corrected) else text
                        )
        sheet.autofilter(0, 0, number, len(header) - 1)
        following = list(islice(rows, 1))
    return cut


def _write_text(sheet: Any, row: int, column: int, value: str, style: Any) -> None:
    if value.startswith("<r>") and value.endswith("</r>"):
        # The library takes such a string for its own markup, and would write it unescaped.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:], style)
    else:
        sheet.write_string(row, column, value, style)


def _parquet(path: Path, header: Header, rows: Iterable[Sequence[Any]]) -> None:
    from pyarrow.parquet import ParquetWriter

    remaining = iter(rows)
    with path.open("wb") as stream, ParquetWriter(stream, arrow_table(header, []).schema) as writer:
        while batch := list(islice(remaining, _BATCH)):
            writer.write_table(arrow_table(header, batch))


def arrow_table(header: Header, rows: Sequence[Sequence[Any]]) -> "pyarrow.Table":
    import pyarrow as pa

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), date: pa.date32()}
    columns = {}
    for number, (name, kind) in enumerate(header.items()):
        cast = as_text if kind is str else float if kind is float else lambda cell: cell
        columns[name] = pa.array([None if r[number] is None else cast(r[number]) for r in rows], types[kind])
    return pa.table(columns)
