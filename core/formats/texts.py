"""Files that hold one document. Each library is imported when its format is met."""

from collections.abc import Callable
from pathlib import Path

from rolecall.core import limits
from rolecall.core.errors import InputError
from rolecall.core.files import read_text
from rolecall.core.formats.native import Record


def read_text_file(path: Path) -> Record:
    """The file's `text`, and for a PDF its `page_starts`."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: a document's name ends in one of {', '.join(SUFFIXES)}")
    record = reader(path)
    if not record["text"].strip():
        raise InputError(f"{path}: the file holds no text")
    return record


def _plain(path: Path) -> Record:
    return {"text": read_text(path, limit=limits.MARKUP_BYTES)}


def _markdown(path: Path) -> Record:
    from rolecall.core.formats.markup import markdown_text

    return {"text": markdown_text(path)}


def _html(path: Path) -> Record:
    from rolecall.core.formats.markup import html_text

    return {"text": html_text(path)}


def _docx(path: Path) -> Record:
    from rolecall.core.formats.markup import docx_text

    return {"text": docx_text(path)}


def _pdf(path: Path) -> Record:
    from rolecall.core.formats.pdf import read_pdf

    return read_pdf(path)


_READERS: dict[str, Callable[[Path], Record]] = {
    ".txt": _plain,
    ".text": _plain,
    ".md": _markdown,
    ".markdown": _markdown,
    ".html": _html,
    ".htm": _html,
    ".xhtml": _html,
    ".pdf": _pdf,
    ".docx": _docx,
}
SUFFIXES = tuple(_READERS)
