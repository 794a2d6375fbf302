"""The documents of an extraction job, read one at a time from any mix of sources."""

import logging
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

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
    stem: str = ""
    holds_records: bool = False
    error: str | None = None


@dataclass
class _Survey:
    """What one pass over the records finds. Only documents whose id repeats are kept."""

    seen: dict[str, tuple[int, str]] = field(default_factory=dict)
    repeats: dict[str, list[Document]] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    without_events: set[str] = field(default_factory=set)

    def add(self, document: Document) -> None:
        content = hash((document.text, repr(sorted(document.fields.items()))))
        if first := self.seen.get(document.id):
            if first[0] != content:
                raise records.taken(document, first[1])
            self.repeats.setdefault(document.id, []).append(document)
        else:
            self.seen[document.id] = content, document.origin
            self.without_events.add(document.id)
        if document.events is not None:
            self.without_events.discard(document.id)
        for event in document.events or []:
            self.types.setdefault(event.type, document.origin)


class Inputs:
    """Can be iterated more than once. Among several files, one that is bad comes as a failed document.

    Files of records are checked on opening, so that a bad line stops a job before it costs anything.
    """

    def __init__(
        self,
        sources: Iterable[records.Source],
        columns: Columns | None = None,
        exclude: Sequence[Path] = (),
        base: Path | None = None,
    ) -> None:
        self._columns = columns or Columns()
        self._copies: TemporaryDirectory[str] | None = None
        self._survey = _Survey()
        self.skipped: list[str] = []
        """Files in folders and globs that are of no known kind."""
        self._parts = self._gather(list(sources), exclude, base)
        for part in self._parts:
            self._check(part)
        whole = [p for p in self._parts if isinstance(p, _File) and (p.error or not p.holds_records)]
        for file in (file for file in whole if file.name in self._survey.seen):
            raise InputError(
                f"{self._survey.seen[file.name][1]}: the id {file.name!r} is also an input file's"
            )
        self.total = len(self._survey.seen) + len(whole)
        self.without_events = len(self._survey.without_events) + sum(not file.error for file in whole)
        self.given_types = self._survey.types
        """Each event type that the inputs give, with where it first stands."""

    def __iter__(self) -> Iterator[Document]:
        merged: set[str] = set()
        for part in self._parts:
            try:
                for document in self._read(part):
                    if repeats := self._survey.repeats.get(document.id):
                        if document.id in merged:
                            continue
                        merged.add(document.id)
                    yield reduce(records.merge, repeats or [], document)
            except InputError as error:
                if isinstance(part, Document) or len(self._parts) == 1:
                    raise
                cause = str(error).encode(errors="backslashreplace").decode()
                yield Document(
                    id=part.name, text="", status="failed", error=cause, file=part.name, origin=part.name
                )

    def _gather(
        self, sources: list[records.Source], exclude: Sequence[Path], base: Path | None
    ) -> list[_File | Document]:
        names = paths.Names([source for source in sources if isinstance(source, Path)], base)
        parts: dict[object, _File | Document] = {}
        for position, source in enumerate(sources, 1):
            if not isinstance(source, Path):
                record = source if isinstance(source, Document) else self._columns.renamed(dict(source))
                parts[position] = _fresh(records.in_memory(record, position, Absent.IGNORE_ALL))
            elif source == paths.STDIN:
                parts["-"] = parts.get("-") or self._copy(sys.stdin.buffer, "stdin")
            elif source.is_fifo():
                with source.open("rb") as pipe:
                    parts[position] = self._copy(pipe, source.name)
            else:
                # A file that is named outright is read, even if it is also the output.
                found = paths.expand(source, () if source.is_file() else exclude)
                for path in found:
                    if found == [source] or path.suffix.lower() in SUFFIXES or path.is_dir():
                        parts.setdefault(name := names.of(path), _File(path, name, path.stem))
                    else:
                        self.skipped.append(names.of(path))
        files = [part for part in parts.values() if isinstance(part, _File)]
        stems = Counter(file.stem for file in files)
        for file in files:
            file.stem = file.stem if stems[file.stem] == 1 and file.stem.isprintable() else file.name
        shown = ", ".join(self.skipped[:_SKIPPED_SHOWN]) + (", ..." if self.skipped[_SKIPPED_SHOWN:] else "")
        if sources and not parts:
            unread = f" (not read: {shown})" if shown else ""
            raise InputError(f"{sources[0]}: no documents here{unread}. The kinds are {', '.join(SUFFIXES)}")
        if self.skipped:
            log.warning("Files of no known kind are not read (%d): %s", len(self.skipped), shown)
        return list(parts.values())

    def _copy(self, stream: BinaryIO, name: str) -> _File:
        """A pipe can be read only once, and has no suffix to tell its kind."""
        self._copies = self._copies or TemporaryDirectory()
        path = Path(self._copies.name, name)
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
        return _File(path.rename(path.with_name(name + suffix)), name, name)

    def _check(self, part: _File | Document) -> None:
        if isinstance(part, Document):
            return self._survey.add(part)
        alone = len(self._parts) == 1
        try:
            part.holds_records = _holds_records(part.path)
            if not alone and part.holds_records:
                # A clash within a file is that file's fault. One between files is the job's.
                trial = _Survey()
                for document in self._read(part):
                    trial.add(document)
        except InputError as error:
            part.error = str(error)
        if alone or (part.holds_records and not part.error):
            for document in self._read(part):
                if part.holds_records:
                    self._survey.add(document)
        return None

    def _read(self, part: _File | Document) -> Iterator[Document]:
        if isinstance(part, Document):
            yield part
            return
        try:
            if part.error:
                raise InputError(part.error)
            for document in records.built(self._records(part), part.path, part.stem, Absent.IGNORE_ALL):
                yield _fresh(document, origin=self._shown(document.origin, part))
        except InputError as error:
            raise InputError(self._shown(str(error), part)) from None

    def _shown(self, message: str, file: _File) -> str:
        is_copy = self._copies and file.path.is_relative_to(self._copies.name)
        return message.replace(str(file.path), file.name) if is_copy else message

    def _records(self, file: _File) -> Iterable[tuple[str, Any]]:
        if not file.holds_records:
            return [(str(file.path), texts.read_text_file(file.path) | {"id": file.name, "file": file.name})]
        if file.path.suffix.lower() in tables.SUFFIXES:
            return self._columns.read(file.path, file.name)
        return ((origin, self._columns.renamed(record)) for origin, record in records.json_records(file.path))


def _fresh(document: Document, **changes: str) -> Document:
    """An earlier result is an input like any other."""
    return document.model_copy(update={"status": None, "error": None, **changes})


def _holds_records(path: Path) -> bool:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: not a file that can be read")
    if suffix in SUFFIXES and suffix != ".txt":
        return suffix not in texts.SUFFIXES
    try:
        with open_text(path) as stream:
            if _JSON_START.match(stream.read(1000)):
                return True
    except InputError:
        if suffix == ".txt":
            raise
    if suffix != ".txt":
        raise InputError(f"{path}: not a known kind of file. The kinds are {', '.join(SUFFIXES)}")
    return False
