"""What extract runs found, with the evidence for it."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import TypeAdapter
from pydantic_core import to_json

from rolecall.core.documents import Document
from rolecall.core.evidence import Evidence
from rolecall.core.formats import native
from rolecall.memory.record import Record

_EVIDENCE = TypeAdapter(list[Evidence])


class StoredResult(NamedTuple):
    run: int
    """The run that produced it."""
    document: Document
    """As the models left it, before any correction."""
    evidence: list[Evidence]
    """One for each event."""


class ResultStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    def add(self, run: int, results: Iterable[tuple[Document, list[Evidence]]]) -> None:
        with self._record.transaction():
            for document, evidence in results:
                stored = {"result": json.dumps(document.to_json()), "evidence": to_json(evidence).decode()}
                self._record.insert("results", replace=True, run=run, document=document.id, **stored)

    def get(self, document: str, run: int | None = None) -> StoredResult | None:
        """The document's result in that run, or its latest."""
        sql = """SELECT * FROM results WHERE document = ? AND run = COALESCE(?, run)
                 ORDER BY rowid DESC LIMIT 1"""
        for row in self._record.rows(sql, document, run):
            result = native.build(json.loads(row["result"]), document, document, native.Absent.REFUSE)
            return StoredResult(row["run"], result, _EVIDENCE.validate_json(row["evidence"]))
        return None
