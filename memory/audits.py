"""Samples of values that were drawn for checking, and the user's answers."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel

from rolecall.core.documents import Argument, Span
from rolecall.memory.record import Record


class Draw(NamedTuple):
    id: int
    seed: int
    population: int
    last_result: int


class AuditItem(BaseModel):
    """A value as a model gave it, with all that it takes to judge it."""

    number: int
    document: str
    run: int
    text: str
    type: str
    trigger: Span | None
    value: Argument
    correct: bool | None = None


class AuditStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    def add(self, seed: int, population: int, items: Iterable[AuditItem]) -> Draw:
        with self._record.transaction():
            last = self.last_result()
            audit = self._record.insert("audits", seed=seed, population=population, last_result=last)
            for item in items:
                self._record.insert(
                    "audit_items", audit=audit, number=item.number, item=item.model_dump_json()
                )
        return Draw(audit, seed, population, last)

    def latest(self) -> Draw | None:
        return next((Draw(*row) for row in self._record.rows("SELECT * FROM audits ORDER BY id DESC")), None)

    def last_result(self) -> int:
        return int(self._record.rows("SELECT COALESCE(MAX(rowid), 0) FROM results")[0][0])

    def items(self, audit: int, number: int | None = None) -> list[AuditItem]:
        sql = """SELECT item, correct FROM audit_items WHERE audit = ? AND number = COALESCE(?, number)
                 ORDER BY number"""
        return [
            AuditItem.model_validate_json(item).model_copy(update={"correct": _answer(correct)})
            for item, correct in self._record.rows(sql, audit, number)
        ]

    def answers(self, audit: int) -> list[bool | None]:
        rows = self._record.rows("SELECT correct FROM audit_items WHERE audit = ? ORDER BY number", audit)
        return [_answer(row[0]) for row in rows]

    def mark(self, audit: int, number: int, correct: bool | None) -> None:
        sql = "UPDATE audit_items SET correct = ? WHERE audit = ? AND number = ?"
        self._record.rows(sql, correct, audit, number)


def _answer(stored: int | None) -> bool | None:
    return None if stored is None else bool(stored)
