"""What `extract` returns."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rolecall.core import formats
from rolecall.core.documents import Document
from rolecall.graph.extract.plan import Plan
from rolecall.graph.extract.spool import Spool
from rolecall.memory.runs import RunLog
from rolecall.sources import FilePath

if TYPE_CHECKING:
    from pandas import DataFrame


class Extraction:
    """A run's results, in the order of its input. They stay on disk, and iterating reads one at a time."""

    def __init__(self, log: RunLog, plan: Plan, results: Iterable[Document], reused: int) -> None:
        self.run, self.using, self.schema = log.run, plan.using, plan.event_schema
        self.found_by_detector = plan.finders.detector
        """The types that the detector looked for, in documents that listed no events."""
        self.usage, self.usage_by_document = log.usage(), log.usage_by("document")
        self.reused = reused
        """How many documents an earlier run had done already."""
        self.errors: dict[str, str | None] = {}
        """Why each failed document failed, by its id."""
        self.events = 0
        self._results = Spool()
        for document in results:
            self._results.append(document)
            self.events += len(document.events or [])
            if document.status == "failed":
                self.errors[document.id] = document.error
        self.total = len(self._results)

    def __iter__(self) -> Iterator[Document]:
        return iter(self._results)

    def __repr__(self) -> str:
        return f"<Extraction: {self.total} documents, {self.events} events, {len(self.errors)} failed>"

    @cached_property
    def documents(self) -> list[Document]:
        """All of them, in memory."""
        return list(self)

    @property
    def failed(self) -> list[Document]:
        return [document for document in self if document.status == "failed"] if self.errors else []

    def to_dataframe(self) -> "DataFrame":
        """One row an event, as in a spreadsheet."""
        return formats.to_dataframe(self, self.schema)

    def write(self, path: FilePath) -> None:
        """In the format that the suffix names. An existing file stays until the new one is whole."""
        formats.write_documents(Path(path), self, self.schema)
