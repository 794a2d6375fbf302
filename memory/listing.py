"""The project's documents as the review sees them: a list to sort, filter and search."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, Json

from rolecall.core.documents import Document
from rolecall.core.formats import native
from rolecall.core.verdicts import State
from rolecall.memory.corrections import Corrections
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore

Show = Literal["all", "open", "done", "corrected", "failed"]
Order = Literal["certainty", "input"]

_SNIPPET = 160
_TYPES = "COALESCE(reviewed_types, types)"
_SHOW: dict[Show, str] = {
    "all": "true",
    "open": "state != 'done'",
    "done": "state = 'done'",
    "corrected": "corrected",
    "failed": "failed AND state != 'done'",
}
_LEAST_CERTAIN = "state = 'done', NOT failed, certainty IS NULL, certainty"
_ORDER: dict[Order, str] = {"certainty": f"{_LEAST_CERTAIN}, listing.rowid", "input": "listing.rowid"}


class Listed(BaseModel):
    id: str
    snippet: str
    types: Json[list[str]]
    """One for each event."""
    certainty: float | None
    """The lowest confidence among the models' events and values, if they gave any."""
    state: State
    corrected: bool
    failed: bool


class Listing:
    def __init__(self, record: Record) -> None:
        self._record = record

    def add(self, documents: Iterable[Document]) -> int:
        """Lists each document whose id or text is new, and returns how many there were."""
        added = 0
        with self._record.transaction():
            for document in documents:
                known = self.get(document.id)
                # A file that cannot be read today does not hide what was read from it before.
                if known is None or (known.text != document.text and document.status != "failed"):
                    record = json.dumps(document.to_json())
                    self._record.insert("inputs", replace=True, document=document.id, record=record)
                    added += 1
        return added

    def get(self, document: str) -> Document | None:
        """The latest result before any correction, or the document as it was added."""
        if added := self.added(document):
            return added
        stored = ResultStore(self._record).get(document)
        return stored.document if stored else None

    def as_input(self, document: str) -> Document | None:
        """The document as it came in: with no events, if they were looked for."""
        if added := self.added(document):
            return added
        stored = ResultStore(self._record).get(document)
        if stored is None:
            return None
        events = None if stored.found else stored.document.events
        return stored.document.model_copy(update={"events": events, "status": None, "error": None})

    def added(self, document: str) -> Document | None:
        """The document, if it was added for labelling and has not been extracted since."""
        for [record] in self._record.rows("SELECT record FROM inputs WHERE document = ?", document):
            return native.build(json.loads(record), document, document, native.Absent.REFUSE)
        return None

    def find(
        self, search: str = "", show: Show = "all", event_type: str | None = None, order: Order = "certainty"
    ) -> list[str]:
        """The ids of the documents whose text or id has every word of `search`, in any letter case."""
        self._catch_up()
        conditions, values = [_SHOW[show]], []
        if event_type:
            conditions.append(f"? IN (SELECT value FROM json_each({_TYPES}))")
            values.append(event_type)
        for word in search.split():
            patterns = _patterns(word)
            conditions.append(" OR ".join(["text GLOB ? OR document GLOB ?"] * len(patterns)))
            values += [pattern for pattern in patterns for _ in range(2)]
        # One row of JSON comes back much faster than a row for each document.
        sql = f"""SELECT json_group_array(document) FROM (SELECT document FROM listing
                  WHERE ({") AND (".join(conditions)}) ORDER BY {_ORDER[order]})"""
        return list(json.loads(self._record.rows(sql, *values)[0][0]))

    def rows(self, documents: Iterable[str], search: str = "") -> list[Listed]:
        """Each with the start of its text, or the part around the first word of `search`."""
        sql = f"""SELECT document AS id, text, {_TYPES} AS types, certainty, state, corrected,
                  {_SHOW["failed"]} AS failed FROM listing WHERE document = ?"""
        found = (row for document in documents for row in self._record.rows(sql, document))
        return [Listed(**dict(row), snippet=_snippet(row["text"], search)) for row in found]

    def counts(self) -> dict[Show, int]:
        self._catch_up()
        columns = ", ".join(f"COUNT(*) FILTER (WHERE {condition})" for condition in _SHOW.values())
        return dict(zip(_SHOW, self._record.rows(f"SELECT {columns} FROM listing")[0], strict=True))

    def least_certain_of_each_type(self, count: int) -> Iterator[tuple[str, str]]:
        """The id and text of untouched documents. Ties are spread over the whole input."""
        self._catch_up()
        sql = f"""SELECT document, text FROM listing WHERE rowid IN (SELECT id FROM (
                      SELECT id, ROW_NUMBER() OVER (PARTITION BY kind ORDER BY rank, shuffled) AS n
                      FROM (SELECT DISTINCT listing.rowid AS id, value AS kind, IFNULL(certainty, 1) AS rank,
                                listing.rowid * 2654435761 % 4294967296 AS shuffled
                            FROM listing LEFT JOIN json_each({_TYPES}) WHERE state = 'new')
                  ) ORDER BY n LIMIT ?)"""
        return ((row[0], row[1]) for row in self._record.rows(sql, count))

    def answers(self) -> list[tuple[str, int]]:
        """How many values the models gave in each document that has any, by id."""
        sql = """SELECT document, answers FROM listing
                 WHERE answers AND document NOT IN (SELECT document FROM inputs) ORDER BY 1"""
        return [(row[0], row[1]) for row in self._record.rows(sql)]

    def refresh(self, document: str) -> None:
        """Brings the document's row into line with its review."""
        with self._record.transaction():
            source = self.get(document)
            assert source
            verdicts = Corrections(self._record).verdicts(source)
            types = [verdict.now.type for verdict in verdicts.events if verdict.now]
            self._record.rows(
                """UPDATE listing SET state = ?, corrected = ?, reviewed_types = ?, stale = 0
                   WHERE document = ?""",
                verdicts.state,
                verdicts.has_corrections,
                json.dumps(types),
                document,
            )

    def _catch_up(self) -> None:
        if stale := self._record.rows("SELECT document FROM listing WHERE stale"):
            with self._record.transaction():
                for [document] in stale:
                    self.refresh(document)


def _patterns(word: str) -> list[str]:
    """LIKE ignores the case of ASCII alone. GLOB takes any cases, and is quick if it starts plainly."""

    def cases(letter: str) -> list[str]:
        return sorted({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1})

    def any_of(letters: list[str]) -> str:
        return letters[0] if len(letters) == 1 and letters[0] not in "*?[" else f"[{''.join(letters)}]"

    rest = "".join(any_of(cases(letter)) for letter in word[1:])
    return [f"*{any_of([first])}{rest}*" for first in cases(word[0])]


def _snippet(text: str, search: str) -> str:
    found = re.search(re.escape(next(iter(search.split()), "")), text, re.I)
    start = found.start() - _SNIPPET // 5 if found and found.start() > _SNIPPET // 3 else 0
    return "…" * bool(start) + " ".join(text[start : start + _SNIPPET].split())
