"""What users have accepted and corrected."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rolecall.core.documents import Document
from rolecall.core.verdicts import Verdicts
from rolecall.memory.record import Record

_LATEST = """SELECT document, text, verdicts FROM reviewed_texts t
             JOIN edits ON edits.id = (SELECT MAX(id) FROM edits WHERE reviewed = t.id)"""


class Edit(NamedTuple):
    document: str
    action: str


class ReviewedText(NamedTuple):
    document: str
    text: str
    verdicts: Verdicts


class Corrections:
    def __init__(self, record: Record) -> None:
        self._record = record

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        """The results, with the user's corrections in place of the models' answers."""
        return [self.verdicts(document).applied(document) for document in documents]

    def verdicts(self, document: Document) -> Verdicts:
        """One for each of the result's events, and for each other event that the user has dealt with."""
        return (self._stored(document) or Verdicts()).over(document.events or [])

    def texts(self, document: str | None = None) -> Iterator[ReviewedText]:
        """Each text that has been reviewed under this id, or under any, whether or not it is still in use."""
        where, values = ("", []) if document is None else ("WHERE document = ?", [document])
        for name, text, verdicts in self._record.rows(f"{_LATEST} {where} ORDER BY t.id", *values):
            yield ReviewedText(name, text, Verdicts.model_validate_json(verdicts))

    def add(self, document: Document, verdicts: Verdicts, action: str) -> None:
        with self._record.transaction():
            reviewed = self._text_id(document) or self._record.insert(
                "reviewed_texts", replace=False, document=document.id, text=document.text
            )
            self._record.insert(
                "edits", reviewed=reviewed, action=action, verdicts=verdicts.model_dump_json()
            )

    def last_edit(self, document: Document) -> str | None:
        sql = "SELECT action FROM edits WHERE reviewed = ? ORDER BY id DESC LIMIT 1"
        return next((row[0] for row in self._record.rows(sql, self._text_id(document))), None)

    def undo(self, document: Document | None = None) -> Edit | None:
        """Takes back the last edit of this text, or of any."""
        sql = "SELECT edits.id, document, action FROM edits JOIN reviewed_texts t ON t.id = reviewed"
        with self._record.transaction():
            where, values = ("WHERE reviewed = ?", [self._text_id(document)]) if document else ("", [])
            for edit, name, action in self._record.rows(f"{sql} {where} ORDER BY 1 DESC LIMIT 1", *values):
                self._record.rows("DELETE FROM edits WHERE id = ?", edit)
                return Edit(name, action)
        return None

    def _stored(self, document: Document) -> Verdicts | None:
        return next(
            (found.verdicts for found in self.texts(document.id) if found.text == document.text), None
        )

    def _text_id(self, document: Document) -> int | None:
        sql = "SELECT id FROM reviewed_texts WHERE document = ? AND text = ?"
        return next((row[0] for row in self._record.rows(sql, document.id, document.text)), None)
