"""PDF: the text with its lines rejoined, and where each page starts."""

import logging
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium

from rolecall.core import limits
from rolecall.core.errors import InputError
from rolecall.core.files import parsing
from rolecall.core.formats.native import Record

log = logging.getLogger(__name__)

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe.
_STAMP = 25
"""A scanned page may carry this many characters of text, such as its number."""
_FULL_LINE = 0.75
_BREAK = "\x02"
"""How PDFium marks a hyphen at the end of a line."""
_BROKEN_WORD = re.compile(rf"\b(\w+){_BREAK}(?=(\w*))")
_BULLET = re.compile("[•◦▪■●]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]")


def read_pdf(path: Path) -> Record:
    with _ONE_AT_A_TIME, parsing(path, "a PDF that opens without a password"):
        limits.check_pdf(path)
        with closing(pdfium.PdfDocument(path)) as document:
            read = list(_pages(document))
    scans = [number for number, (_, is_scan) in enumerate(read, 1) if is_scan]
    if all(is_scan or not page for page, is_scan in read):
        raise InputError(f"{path}: the PDF has no text. If it is a scan, run OCR on it first")
    record = _joined([page for page, _ in read])
    if scans:
        log.warning("%s: no text on these pages, which may be scans: %s", path, ", ".join(map(str, scans)))
        record["pages_without_text"] = scans
    return record


def _pages(document: pdfium.PdfDocument) -> Iterator[tuple[str, bool]]:
    characters = 0
    for page in document:
        with closing(page), closing(page.get_textpage()) as layer:
            characters += layer.count_chars()
            limits.check(characters, limits.TEXT_CHARACTERS, "characters in one document")
            text = layer.get_text_range().replace("\ufffe", _BREAK).strip()
            images = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
            yield _unwrapped(text), len(text) <= _STAMP and any(True for _ in images)


def _unwrapped(page: str) -> str:
    """A full line runs on into the next. A short one ends its paragraph."""
    page = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), page)
    lines = [line.strip() for line in page.splitlines()]
    lengths = sorted(len(part) for line in lines for part in line.split(_BREAK))
    full = _FULL_LINE * lengths[len(lengths) * 9 // 10] if lengths else 0
    pieces = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if re.search(r"\w[-‐\xad]$", line[-2:]):
            pieces.append(line[:-1] + _BREAK)
        elif _BULLET.match(following):
            pieces.append(line + "\n")
        elif following and (following[0].islower() or len(line.rpartition(_BREAK)[2]) >= full):
            pieces.append(line if _UNSPACED.match(line[-1:]) else line + " ")
        else:
            pieces.append(line + "\n")
    return "".join(pieces).replace("\xad", "").strip()


def _joined(pages: list[str]) -> Record:
    compounds = set(re.findall(r"\b\w+-\w+", " ".join(pages).lower()))

    def mend(head: str, tail: str) -> str:
        # `Smith-` `Jones` keeps its hyphen, as does a word that has one elsewhere. `Kowal-` `ski` loses it.
        one_word = head[-1].isalpha() and (tail[:1].islower() or (len(tail) > 1 and (head + tail).isupper()))
        return head if one_word and f"{head}-{tail}".lower() not in compounds else f"{head}-"

    pieces, starts = [], [0]
    for page, following in zip(pages, [*pages[1:], ""], strict=True):
        opening = re.match(r"\w*", following)
        runs_on = page.endswith(_BREAK) and following[:1].isalpha()
        ahead = opening[0] if opening and runs_on else ""
        mended = _BROKEN_WORD.sub(lambda word: mend(word[1], word[2]), page + ahead).removesuffix(ahead)
        gap = "" if runs_on else " " if following[:1].islower() else "\n\n"
        pieces.append(mended.replace(_BREAK, "-") + gap)
        starts.append(starts[-1] + len(pieces[-1]))
    return {"text": "".join(pieces).rstrip(), "page_starts": starts[:-1]}
