"""The one SQLite file that is a project's record."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from filelock import FileLock

from rolecall.core.errors import InputError
from rolecall.core.schema import Schema

FILE_NAME = "record.sqlite"

# Each script takes the format up by one version. A released script never changes.
_MIGRATIONS = ["001_record.sql", "002_record.sql"]
FORMAT_VERSION = len(_MIGRATIONS)


class Record:
    """One connection, which threads take in turn."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path, timeout=60, check_same_thread=False, isolation_level=None
            )
            self._connection.row_factory = sqlite3.Row
            if self._version() != FORMAT_VERSION:
                self._migrate(path)
            self._connection.execute("PRAGMA synchronous = NORMAL")
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(f"{path}: cannot open the project: {error}") from None

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _migrate(self, path: Path) -> None:
        if self._version() > FORMAT_VERSION:
            raise InputError(
                f"{path}: the project has format {self._version()}, and this Rolecall reads up to "
                f"{FORMAT_VERSION}. Upgrade Rolecall"
            )
        with FileLock(self.folder / ".migrate.lock"):
            self._connection.execute("PRAGMA journal_mode = WAL")
            for version in range(self._version(), FORMAT_VERSION):
                script = (files("rolecall.memory") / _MIGRATIONS[version]).read_text(encoding="utf-8")
                self._connection.executescript(
                    f"BEGIN; {script} PRAGMA user_version = {version + 1}; COMMIT;"
                )

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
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
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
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
