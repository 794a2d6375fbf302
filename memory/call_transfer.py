"""Moves cached replies and logged calls between a project's record and a worker's."""

from collections.abc import Iterable
from typing import Any

from rolecall.memory.calls import Call
from rolecall.memory.record import Record

Row = dict[str, Any]


def replies_for(record: Record, documents: Iterable[str]) -> list[Row]:
    """Every reply that a call about one of these documents has had, and that can still be used."""
    sql = """SELECT * FROM replies WHERE reply IS NOT NULL AND NOT expired
             AND key IN (SELECT key FROM calls WHERE document = ?)"""
    return [dict(row) for document in documents for row in record.rows(sql, document)]


def add_replies(record: Record, replies: Iterable[Row]) -> None:
    with record.transaction():
        for reply in replies:
            record.insert("replies", replace=True, **reply)


def take_all(record: Record) -> tuple[list[Call], list[Row]]:
    """Empties a worker's log and cache."""
    calls = [Call(**dict(row)) for row in record.rows("DELETE FROM calls RETURNING *")]
    return calls, [dict(row) for row in record.rows("DELETE FROM replies RETURNING *")]
