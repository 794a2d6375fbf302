"""How much input is accepted. Each limit is well above real files, and below what would exhaust memory."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

MEGABYTE = 1_000_000

FILE_BYTES = 500 * MEGABYTE
"""For a file that is read whole. JSON Lines, CSV and Parquet are streamed, and may have any size."""
MARKUP_BYTES = 100 * MEGABYTE
"""For text, HTML and a Word file's body, whose parsed form is many times larger."""
EXPANDED_BYTES = 1000 * MEGABYTE
PDF_STREAM_BYTES = 200 * MEGABYTE
"""For a page's drawing orders or a font. Pictures are never unpacked."""
SCHEMA_BYTES = 2 * MEGABYTE
TEXT_CHARACTERS = 20_000_000
SHEET_CELLS = 30_000_000
COLUMNS = 2000
NESTING = 100
YAML_VALUES = 1_000_000
TYPES = 5000
ROLES = 500

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,10})["']""")
_PDF_STREAM = re.compile(rb">>\s*stream\r?\n")
_PDF_PICTURE = re.compile(rb"/Subtype\s*/Image")
_PDF_PIECE = 1 << 14


class PastLimit(ValueError):
    pass


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise PastLimit(f"more than {limit:,} {what}, which is the limit")


def check_size(path: Path, limit: int = FILE_BYTES) -> None:
    check(path.stat().st_size, limit, "bytes")


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [inner for group in groups for inner in group if isinstance(inner, dict | list)]
        if not level:
            return
    check(NESTING + 1, NESTING, "levels of nesting")


def check_archive(path: Path, xml_limit: int = EXPANDED_BYTES) -> None:
    """DOCX and XLSX are zip files. Python's reader stops at the size that a member declares."""
    check_size(path)
    with ZipFile(path) as archive:
        members = archive.infolist()
    check(sum(member.file_size for member in members), EXPANDED_BYTES, "bytes once unpacked")
    markup = (member.file_size for member in members if member.filename.endswith((".xml", ".rels")))
    check(sum(markup), xml_limit, "bytes of XML once unpacked")


def check_pdf(path: Path) -> None:
    """PDFium unpacks a whole stream into memory, and deflate packs a thousand bytes into one."""
    check_size(path)
    content, checked = path.read_bytes(), 0
    while stream := _PDF_STREAM.search(content, checked):
        header = max(content.rfind(b"obj", checked, stream.start()), checked)
        is_picture = _PDF_PICTURE.search(content, header, stream.start())
        checked = stream.end()
        if not is_picture:
            checked += _check_deflated(memoryview(content)[checked:], content.count(b"/Fl", header, checked))


def _check_deflated(packed: memoryview, times: int) -> int:
    """Returns how many bytes are surely the stream's, so that none is unpacked twice."""
    unpacker, size, kept, read = zlib.decompressobj(), 0, bytearray(), 0
    with suppress(zlib.error):
        while times and read < len(packed):
            piece = unpacker.decompress(packed[read : read + _PDF_PIECE])
            size += len(piece)
            check(size, PDF_STREAM_BYTES, "bytes in one stream once unpacked")
            kept += piece if times > 1 else b""
            if unpacker.eof:
                break
            read += _PDF_PIECE
    if kept:
        check(times, 4, "layers of compression")
        _check_deflated(memoryview(kept), times - 1)
    return read


def check_workbook(path: Path) -> None:
    """The reader lays out every cell from A1 to the furthest, so one stray cell could take all memory."""
    check_archive(path)
    with ZipFile(path) as archive:
        for name in archive.namelist():
            width = height = 0
            for chunk in _chunks(archive, name):
                if addresses := _CELL_ADDRESS.findall(chunk):
                    letters, rows = (set(part) for part in zip(*addresses, strict=True))
                    width, height = max(width, *map(_column, letters)), max(height, *map(int, rows))
                check(width * height, SHEET_CELLS, "cells from A1 to a sheet's furthest cell")


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        overlap = b""
        while chunk := member.read(MEGABYTE):
            yield overlap + chunk
            overlap = chunk[-64:]


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[-8:].upper())))
