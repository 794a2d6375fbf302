"""Reads the rows of CSV, TSV, XLSX and Parquet files, as people save them."""

import csv
import logging
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pydantic_core import to_jsonable_python

from rolecall.core import limits
from rolecall.core.errors import InputError
from rolecall.core.files import blame, open_text, parsing
from rolecall.core.schema import fold

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")
FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
"""A CSV cell that starts like this is written behind an apostrophe, so that a spreadsheet does not run it."""

_ROWS_ABOVE_HEADER = 20
_PARQUET_ROWS_AT_ONCE = 256
_DELIMITERS = ",;\t|"

IsHeader = Callable[[Sequence[str]], bool]
_Line = tuple[str, Sequence[Any]]


class Row(NamedTuple):
    origin: str
    cells: dict[str, Any]
    """By column, as JSON values, with None for an empty cell. A repeated name becomes `name (2)`."""


class NoHeader(InputError):
    """No row has the columns that were asked for."""


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Event_Type` and `event type` are one column."""
    return fold(name.replace("_", " ").replace("-", " "))


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column with the first of these names that is there."""
    return _find_column(tuple(columns), names)


@lru_cache(maxsize=256)
def _find_column(columns: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    keys = {column_key(column): column for column in reversed(columns)}
    return next((keys[key] for key in map(column_key, names) if key in keys), None)


def read_table(path: Path, is_header: IsHeader, wanted: str) -> Iterator[Row]:
    """The rows below the header, which is the first row that `is_header` accepts. Blank rows are skipped."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _below_header(_parquet(path), path, is_header, wanted)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, is_header, wanted)
    return _below_header(_delimited(path, is_header), path, is_header, wanted)


def _below_header(lines: Iterator[_Line], where: object, is_header: IsHeader, wanted: str) -> Iterator[Row]:
    filled = ((origin, cells) for origin, cells in lines if any(_value(cell) is not None for cell in cells))
    widest: list[str] = []
    for _, cells in islice(filled, _ROWS_ABOVE_HEADER):
        header = _names(cells)
        with blame(str(where)):
            width = max((number for number, name in enumerate(header, 1) if name), default=0)
            limits.check(width, limits.COLUMNS, "columns")
        if is_header(header):
            break
        widest = max(widest, [name for name in header if name], key=len)
    else:
        found = ", ".join(repr(name[:40]) for name in widest[:30])
        raise NoHeader(
            f"{where}: {wanted}. Its columns are {found}" if widest else f"{where}: the file is empty"
        )
    columns = _distinct(header)
    for origin, cells in filled:
        values = [*map(_value, cells), *[None] * (len(header) - len(cells))]
        if any(value is not None for value in values[len(header) :]):
            raise InputError(
                f"{origin}: {len(cells)} cells, but the header has {len(header)}. "
                "A cell that holds the separator needs double quotes around it"
            )
        # Files that were joined repeat their header.
        if _names(cells[:1]) != header[:1] or _names(cells) != header:
            named = zip(header, columns, values, strict=False)
            yield Row(origin, {column: value for name, column, value in named if name or value is not None})


def _names(cells: Sequence[Any]) -> list[str]:
    return ["" if (name := _value(cell)) is None else str(name).strip(" \t\r\n\xa0\ufeff") for cell in cells]


def _distinct(header: Sequence[str]) -> list[str]:
    uses: Counter[str] = Counter()
    columns = []
    for number, name in enumerate(header, 1):
        uses[fold(name)] += 1
        repeat = f" ({uses[fold(name)]})" if uses[fold(name)] > 1 else ""
        columns.append(name + repeat if name else f"#column {number}")
    return columns


def _value(cell: Any) -> Any:
    if cell is None or isinstance(cell, str):
        return cell if cell and not cell.isspace() else None
    if isinstance(cell, float):
        # A spreadsheet keeps every number as a float.
        return (
            None if not math.isfinite(cell) else int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
        )
    if isinstance(cell, datetime | date | time):
        return cell.isoformat()
    if isinstance(cell, Decimal):
        return str(cell)
    return (
        cell if isinstance(cell, int) else to_jsonable_python(cell, bytes_mode="base64", inf_nan_mode="null")
    )


def _delimited(path: Path, is_header: IsHeader) -> Iterator[_Line]:
    csv.field_size_limit(limits.TEXT_CHARACTERS)
    with open_text(path) as stream:
        lines = _Lines(stream)
        reader = csv.reader(lines, strict=True, **_dialect(stream, is_header))
        row, line, widths = 1, 1, deque([0, 0], maxlen=2)
        try:
            for cells in reader:
                if not lines.ended and widths[0] == widths[1] > len(cells) and "".join(cells).strip():
                    raise csv.Error(f"the last row has {len(cells)} of {widths[0]} cells, and no line end")
                yield _origin(path, row, line), [_unguarded(cell) for cell in cells]
                row, line = row + 1, reader.line_num + 1
                widths.extend([len(cells)] if cells else [])
        except limits.PastLimit as error:
            raise InputError(f"{_origin(path, row, line)}: {error}") from None
        except csv.Error as error:
            cause = "The file is cut off, or a double quote is out of place"
            raise InputError(f"{_origin(path, row, line)}: {error}. {cause}") from None


def _origin(path: Path, row: int, line: int) -> str:
    return f"{path}: row {row}" + (f" (line {line})" if line != row else "")


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


class _Lines:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.ended = True
        """Whether the latest line has a line end."""

    def __iter__(self) -> Iterator[str]:
        self._stream.seek(0)
        while line := self._stream.readline(limits.MARKUP_BYTES + 1):
            limits.check(len(line), limits.MARKUP_BYTES, "characters in one line")
            self.ended = line[-1] in "\r\n"
            yield line


def _dialect(stream: TextIO, is_header: IsHeader) -> dict[str, Any]:
    """The separator is the one that splits the header into the most columns."""
    top = list(
        islice((line for line in stream.read(limits.MEGABYTE).splitlines() if line), _ROWS_ABOVE_HEADER)
    )
    tried = [
        (is_header(_names(cells[: limits.COLUMNS])), -number, len(cells), delimiter, f"{delimiter} " in line)
        for number, line in enumerate(top)
        for delimiter in _DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    ]
    *_, delimiter, spaced = max(tried, key=lambda found: found[:3], default=(",", False))
    dialect = {"delimiter": delimiter, "skipinitialspace": spaced}
    if delimiter == "\t":
        # Many programs write TSV with no quoting, and then a text may start with a quote of its own.
        try:
            deque(csv.reader(_Lines(stream), delimiter="\t", strict=True), maxlen=0)
        except (csv.Error, limits.PastLimit) as error:
            return dialect | ({"quoting": csv.QUOTE_NONE} if "expected after" in str(error) else {})
    return dialect


def _workbook(path: Path, is_header: IsHeader, wanted: str) -> Iterator[Row]:
    """Every visible sheet that has the header."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with parsing(path, "an Excel workbook"):
        limits.check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            visible = [
                about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible
            ]
            loaded = (book.get_sheet_by_name(name, load_merged_cells=True) for name in visible)
            sheets = [sheet for sheet in loaded if sheet.height]
    unread = []
    for sheet in sheets:
        where = f"{path}, sheet {sheet.name!r}" if len(sheets) > 1 else str(path)
        with parsing(path, "an Excel workbook"):
            rows = sheet.to_python(skip_empty_area=False)
        # A cell that is merged downwards holds for each of its rows.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        try:
            lines = ((f"{where}: row {number}", cells) for number, cells in enumerate(rows, 1))
            yield from _below_header(lines, where, is_header, wanted)
        except NoHeader as error:
            unread.append(error)
    if len(unread) == len(sheets):
        raise unread[0] if unread else InputError(f"{path}: the file is empty")
    for problem in unread:
        log.warning("Not read: %s", problem)


def _parquet(path: Path) -> Iterator[_Line]:
    from pyarrow.parquet import ParquetFile

    with (
        parsing(path, "a Parquet file"),
        ParquetFile(path, buffer_size=limits.MEGABYTE, pre_buffer=False) as file,
    ):
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        for group in groups:
            size = group.total_byte_size // max(group.num_rows, 1)
            limits.check(size, limits.MARKUP_BYTES, "bytes a row once unpacked")
        # A value that repeats is stored once, so each row may be as large as its whole group.
        largest = max((group.total_byte_size for group in groups), default=0)
        at_once = min(limits.MARKUP_BYTES // (largest + 1) + 1, _PARQUET_ROWS_AT_ONCE)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        yield str(path), names
        batches = file.iter_batches(batch_size=at_once, columns=names, use_threads=False)
        rows = (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
        yield from ((f"{path}: row {number}", row) for number, row in enumerate(rows, 1))
