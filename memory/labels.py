"""The labels that the project has learned from."""

import json
from collections.abc import Iterable

from rolecall.core.documents import Document
from rolecall.core.formats import native
from rolecall.memory.record import Record

FROM_REVIEW = "rolecall_review"
"""A key on a label that was made from corrections. Those are kept as edits, so that they can be undone."""


class LabelStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    def keep(self, documents: Iterable[Document]) -> None:
        """Each replaces the earlier labels of the document with its id."""
        with self._record.transaction():
            for document in (d for d in documents if FROM_REVIEW not in d.fields):
                record = json.dumps(document.to_json())
                self._record.insert("labels", replace=True, document=document.id, record=record)

    def all(self) -> list[Document]:
        rows = self._record.rows("SELECT document, record FROM labels ORDER BY rowid")
        return [native.build(json.loads(record), name, name, native.Absent.REFUSE) for name, record in rows]
