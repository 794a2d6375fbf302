"""What extract runs found, with the evidence for it."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import TypeAdapter
from pydantic_core import to_json

from rolecall.core.documents import Document
from rolecall.core.evidence import Evidence, Result
from rolecall.core.formats import native
from rolecall.memory.record import Record

_EVIDENCE = TypeAdapter(list[Evidence])

_LATEST = "SELECT * FROM results WHERE document = ? ORDER BY rowid DESC LIMIT 1"
_OF_RUN = """SELECT * FROM results WHERE document = ?1 AND run = COALESCE(
                 (SELECT produced_by FROM reused_results WHERE document = ?1 AND run = ?2), ?2)"""


class StoredResult(NamedTuple):
    run: int
    """The run that produced it."""
    document: Document
    """As the models left it, before any correction."""
    evidence: list[Evidence]
    """One for each event."""
    found: bool = False
    """The input listed no events, so they were looked for."""


class ResultStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    def add(self, run: int, results: Iterable[Result]) -> None:
        """Adding a document to a run again replaces its result there."""
        with self._record.transaction():
            for document, evidence, found, basis in results:
                self._record.insert(
                    "results",
                    replace=True,
                    run=run,
                    document=document.id,
                    result=json.dumps(document.to_json()),
                    evidence=to_json(evidence).decode(),
                    found=found,
                    basis=basis if document.status == "ok" else None,
                )
                self._record.rows(
                    "DELETE FROM reused_results WHERE run = ? AND document = ?", run, document.id
                )

    def get(self, document: str, run: int | None = None) -> StoredResult | None:
        """The document's result in that run, or its latest."""
        for row in (
            self._record.rows(_LATEST, document) if run is None else self._record.rows(_OF_RUN, document, run)
        ):
            result = native.build(json.loads(row["result"]), document, document, native.Absent.REFUSE)
            evidence = _EVIDENCE.validate_json(row["evidence"])
            return StoredResult(row["run"], result, evidence, bool(row["found"]))
        return None

    def reusable(self, document: str) -> Iterator[tuple[int, str, list[str]]]:
        """The run, basis and event types of each of the document's sound results, the latest first."""
        sql = """SELECT run, basis, result FROM results WHERE document = ? AND basis NOT NULL
                 ORDER BY rowid DESC"""
        for run, basis, result in self._record.rows(sql, document):
            yield run, basis, [event["type"] for event in json.loads(result)["events"]]

    def reuse(self, run: int, document: str, produced_by: int) -> None:
        """Makes an earlier result this run's, and the document's latest, with no second copy of it."""
        with self._record.transaction():
            self._record.rows("REPLACE INTO reused_results VALUES (?, ?, ?)", run, document, produced_by)
            sql = """REPLACE INTO results SELECT * FROM results WHERE document = ?1 AND run = ?2
                     AND rowid < (SELECT MAX(rowid) FROM results WHERE document = ?1)"""
            self._record.rows(sql, document, produced_by)
