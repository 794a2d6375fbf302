"""The one SQLite file that is a project's record."""

import json
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from rolecall.core.errors import FREE_SPACE, InputError, RolecallError
from rolecall.core.schema import Schema

FILE_NAME = "record.sqlite"

# Each script takes the format up by one version. A released script never changes.
_MIGRATIONS = ["001_record.sql", "002_record.sql"]
FORMAT_VERSION = len(_MIGRATIONS)


_DAMAGED = "is damaged ({error}). Restore a copy. `rules export` and `review export` may still work"
_NO_SPACE = "cannot be written ({error}). " + FREE_SPACE
_READ_ONLY = "is read-only. To change it, work on a copy in a folder that you can write to"
_FAULTS = {
    sqlite3.SQLITE_CORRUPT: (InputError, _DAMAGED),
    sqlite3.SQLITE_NOTADB: (InputError, _DAMAGED),
    sqlite3.SQLITE_CANTOPEN: (InputError, "cannot be reached ({error})"),
    sqlite3.SQLITE_READONLY: (InputError, _READ_ONLY),
    sqlite3.SQLITE_FULL: (RolecallError, _NO_SPACE),
    sqlite3.SQLITE_IOERR: (RolecallError, _NO_SPACE),
    sqlite3.SQLITE_BUSY: (RolecallError, "is held by another program. Run the command again when that ends"),
}


@contextmanager
def faults_explained(path: Path) -> Iterator[None]:
    """Turns what a disk or another process did to an SQLite file into advice."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not (fault := _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)):
            raise
        raise _fault(path, *fault, error) from None


def _fault(path: Path, kind: type[RolecallError], text: str, error: object = None) -> RolecallError:
    return kind(f"{path}: the project {text.format(error=error)}")


class Record:
    """One connection, which threads take in turn."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / FILE_NAME
        self._lock = threading.RLock()
        try:
            with ExitStack() as opened, faults_explained(self._path):
                self._open(opened)
                self._opened = opened.pop_all()
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise InputError(f"{self._path}: cannot open the project: {error}") from None

    def _open(self, opened: ExitStack) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self._path
        self.require_inside(FILE_NAME)
        self._read_only = path.exists() and not all(os.access(p, os.W_OK) for p in (path, self.folder))
        if self._read_only:
            # Even to read, SQLite writes beside the file, and an older format has to be brought up to date.
            path = Path(opened.enter_context(TemporaryDirectory())) / FILE_NAME
            for part in filter(Path.exists, (self._path, self.folder / f"{FILE_NAME}-wal")):
                shutil.copyfile(part, path.with_name(part.name))
        self._connection = sqlite3.connect(path, timeout=60, check_same_thread=False, isolation_level=None)
        opened.callback(self._connection.close)
        self._connection.row_factory = sqlite3.Row
        if self._version() != FORMAT_VERSION:
            self._migrate(path.parent)
        self.rows("PRAGMA synchronous = NORMAL")
        self.rows(f"PRAGMA query_only = {self._read_only}")

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _migrate(self, folder: Path) -> None:
        if self._version() > FORMAT_VERSION:
            raise InputError(
                f"{self._path}: the project has format {self._version()}, and this Rolecall reads up to "
                f"{FORMAT_VERSION}. Upgrade Rolecall"
            )
        with FileLock(folder / ".migrate.lock"):
            self._connection.execute("PRAGMA journal_mode = WAL")
            for version in range(self._version(), FORMAT_VERSION):
                script = (files("rolecall.memory") / _MIGRATIONS[version]).read_text(encoding="utf-8")
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {version + 1}; COMMIT;"
                )

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def require_writable(self) -> None:
        """For work that is long, or that writes beside the record."""
        if self._read_only:
            raise _fault(self._path, InputError, _READ_ONLY)

    def require_inside(self, part: str) -> None:
        """Before writing to that file or folder. A link in a shared project could aim the write anywhere."""
        home, top = self.folder.resolve(), self.folder / part
        for path in filter(Path.is_symlink, chain([top], top.rglob("*"))):
            if not Path(os.path.realpath(path)).is_relative_to(home):
                raise InputError(f"{path} is a link that leads out of the project. Put a copy in its place")

    def require_intact(self) -> None:
        """Reads the whole file."""
        if (verdict := self.rows("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise _fault(self._path, InputError, _DAMAGED, verdict.splitlines()[-1])

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, faults_explained(self._path):
            return self._connection.execute(sql, values).fetchall()

    def insert(self, table: str, *, replace: bool = False, **values: object) -> int:
        verb, marks = "REPLACE" if replace else "INSERT", ", ".join("?" * len(values))
        sql = f"{verb} INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING rowid"
        return int(self.rows(sql, *values.values())[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside another transaction, it joins that one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            with faults_explained(self._path), self._connection:
                yield

    @property
    def schema(self) -> Schema:
        return Schema.model_validate(self.setting("schema") or {})

    @schema.setter
    def schema(self, schema: Schema) -> None:
        self.remember("schema", schema.model_dump())

    def setting(self, name: str) -> Any:
        found = self.rows("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(found[0][0]) if found else None

    def remember(self, name: str, value: object) -> None:
        self.insert("settings", replace=True, name=name, value=json.dumps(value))
