"""The documents of an extraction job, read one at a time from any mix of sources."""

import logging
import re
import shutil
import sys
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import open_text
from rolecall.core.formats import paths, records, tables, texts
from rolecall.core.formats.columns import Columns
from rolecall.core.formats.native import Absent

log = logging.getLogger(__name__)

SUFFIXES = texts.SUFFIXES + tables.SUFFIXES + records.JSON_SUFFIXES

_JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"|\[\s*")')
_SKIPPED_SHOWN = 10


@dataclass(slots=True)
class _File:
    path: Path
    name: str
    stem: str
    is_copy: bool = False

    def shown(self, message: str) -> str:
        return paths.printable(message.replace(str(self.path), self.name) if self.is_copy else message)


class _Kept(NamedTuple):
    """A document that has been read and waits on disk, once for each time that it was listed."""

    positions: list[int]
    content: int
    origin: str
    types: tuple[str, ...] | None
    failed: bool


class Inputs:
    """Can be iterated more than once. Among several files, one that is bad comes as a failed document.

    Files of records are read on opening, so that a bad line stops a job before it costs anything.
    """

    def __init__(
        self,
        sources: Iterable[records.Source],
        columns: Columns | None = None,
        exclude: Sequence[Path] = (),
    ) -> None:
        self._columns = columns or Columns()
        self._waiting = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._waiting.close)
        self._documents: dict[str, _Kept | _File] = {}
        self.skipped: list[str] = []
        """Files in folders and globs that are of no known kind."""
        with TemporaryDirectory() as copies:
            parts = self._gather(list(sources), exclude, Path(copies))
            for part in parts:
                for name, entry in self._entries(part, alone=len(parts) == 1).items():
                    _enter(self._documents, name, entry)
        kept = [entry for entry in self._documents.values() if isinstance(entry, _Kept)]
        self.total = len(self._documents)
        self.without_events = self.total - sum(entry.failed or entry.types is not None for entry in kept)
        self.given_types: dict[str, str] = {}
        """Each event type that the inputs give, with the origin of the first document that has it."""
        for entry in kept:
            self.given_types |= {t: entry.origin for t in entry.types or () if t not in self.given_types}

    def __iter__(self) -> Iterator[Document]:
        for entry in self._documents.values():
            if isinstance(entry, _Kept):
                yield reduce(records.merge, map(self._load, entry.positions))
                continue
            try:
                yield from self._read(entry, holds_records=False)
            except InputError as error:
                yield _failed(entry, error)

    def _gather(
        self, sources: list[records.Source], exclude: Sequence[Path], copies: Path
    ) -> list[_File | Document]:
        names = paths.Names([source for source in sources if isinstance(source, Path)])
        parts: dict[object, _File | Document] = {}
        for position, source in enumerate(sources, 1):
            if not isinstance(source, Path):
                record = source if isinstance(source, Document) else self._columns.renamed(dict(source))
                parts[position] = _fresh(records.in_memory(record, position, Absent.IGNORE_ALL))
            elif source == paths.STDIN:
                parts["-"] = parts.get("-") or self._copy(sys.stdin.buffer, copies / "stdin")
            elif source.is_fifo():
                with source.open("rb") as pipe:
                    parts[position] = self._copy(pipe, copies / source.name)
            else:
                found = paths.expand(source, exclude) or _rewritten(source)
                for path in found:
                    if found == [source] or path.suffix.lower() in SUFFIXES or path.is_dir():
                        parts.setdefault(
                            name := names.of(path), _File(path, name, paths.printable(path.stem))
                        )
                    else:
                        self.skipped.append(names.of(path))
        files = [part for part in parts.values() if isinstance(part, _File)]
        stems = Counter(file.stem for file in files)
        for file in files:
            file.stem = file.stem if stems[file.stem] == 1 else file.name
        shown = ", ".join(self.skipped[:_SKIPPED_SHOWN]) + (", ..." if self.skipped[_SKIPPED_SHOWN:] else "")
        if sources and not parts:
            unread = f" (not read: {shown})" if shown else ""
            raise InputError(f"{sources[0]}: no documents here{unread}. The kinds are {', '.join(SUFFIXES)}")
        if self.skipped:
            log.warning("Files of no known kind are not read (%d): %s", len(self.skipped), shown)
        return list(parts.values())

    def _copy(self, stream: BinaryIO, path: Path) -> _File:
        """A pipe can be read only once, and has no suffix to tell its kind."""
        with path.open("w+b") as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            start = copy.read(64).lstrip().lower()
        if start.startswith(b"%pdf-"):
            suffix = ".pdf"
        elif start.startswith((b"<!doctype html", b"<html")):
            suffix = ".html"
        else:
            suffix = ".csv" if self._columns.text and not start.startswith((b"{", b"[")) else ".txt"
        return _File(path.rename(path.with_name(path.name + suffix)), path.name, path.name, is_copy=True)

    def _entries(self, part: _File | Document, alone: bool) -> dict[str, _Kept | _File]:
        """A clash of ids within a file is that file's fault. One between files is the job's."""
        if isinstance(part, Document):
            return {part.id: self._keep(part)}
        entries: dict[str, _Kept | _File] = {}
        try:
            holds_records = _holds_records(part)
            if not (holds_records or alone or part.is_copy):
                return {part.name: part}
            for document in self._read(part, holds_records):
                _enter(entries, document.id, self._keep(document))
        except InputError as error:
            if alone:
                raise
            return {part.name: self._keep(_failed(part, error))}
        return entries

    def _keep(self, document: Document) -> _Kept:
        position = self._waiting.tell()
        self._waiting.write(document.dump())
        content = hash((document.text, repr(sorted(document.fields.items()))))
        types = None if document.events is None else tuple(sys.intern(e.type) for e in document.events)
        return _Kept([position], content, document.origin, types, document.status == "failed")

    def _load(self, position: int) -> Document:
        self._waiting.seek(position)
        return Document.model_validate_json(self._waiting.readline())

    def _read(self, file: _File, holds_records: bool) -> Iterator[Document]:
        try:
            for document in records.built(
                self._records(file, holds_records), file.path, file.stem, Absent.IGNORE_ALL
            ):
                yield _fresh(document, origin=file.shown(document.origin))
        except InputError as error:
            raise InputError(file.shown(str(error))) from None

    def _records(self, file: _File, holds_records: bool) -> Iterable[tuple[str, Any]]:
        if not holds_records:
            return [(str(file.path), texts.read_text_file(file.path) | {"id": file.name, "file": file.name})]
        if file.path.suffix.lower() in tables.SUFFIXES:
            return self._columns.read(file.path, file.name)
        return ((origin, self._columns.renamed(record)) for origin, record in records.json_records(file.path))


def _rewritten(source: Path) -> list[Path]:
    """A file that is named as an input and as the output. Only JSON Lines results still hold the texts."""
    if source.is_file() and source.suffix.lower() not in records.JSON_SUFFIXES:
        raise InputError(f"{source}: the results would replace this input. Write them to another file")
    return [source] if source.is_file() else []


def _enter(entries: dict[str, _Kept | _File], name: str, entry: _Kept | _File) -> None:
    first = entries.setdefault(name, entry)
    if first is entry:
        return
    if isinstance(first, _File) or isinstance(entry, _File) or first.content != entry.content:
        here, there = (e.name if isinstance(e, _File) else e.origin for e in (entry, first))
        raise InputError(f"{records.taken(name, here, there)}. `--id-column ''` numbers the rows instead")
    first.positions.extend(entry.positions)
    if entry.types is not None:
        entries[name] = first._replace(types=tuple(dict.fromkeys((first.types or ()) + entry.types)))


def _fresh(document: Document, **changes: str) -> Document:
    """An earlier result is an input like any other."""
    return document.model_copy(update={"status": None, "error": None, **changes})


def _failed(file: _File, error: InputError) -> Document:
    return Document(
        id=file.name, text="", status="failed", error=str(error), file=file.name, origin=file.name
    )


def _holds_records(file: _File) -> bool:
    suffix = file.path.suffix.lower()
    if not file.path.is_file():
        raise InputError(file.shown(f"{file.path}: not a file that can be read"))
    if suffix in SUFFIXES and suffix != ".txt":
        return suffix not in texts.SUFFIXES
    with suppress(InputError), open_text(file.path) as stream:
        if _JSON_START.match(stream.read(1000)):
            return True
    if suffix != ".txt":
        raise InputError(
            file.shown(f"{file.path}: not a known kind of file. The kinds are {', '.join(SUFFIXES)}")
        )
    return False
