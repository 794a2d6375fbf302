"""Checking and correcting a project's results: what the review page and its commands call."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from rolecall import llm_choice
from rolecall.agents.llm.providers import Llm
from rolecall.core import formats
from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.formats.inputs import Inputs
from rolecall.core.schema import Schema
from rolecall.graph.progress import OnProgress
from rolecall.memory.corrections import Corrections, Edit
from rolecall.memory.listing import Listed, Listing, Order, Show
from rolecall.memory.record import Record
from rolecall.memory.runs import RoundScore, RunLog
from rolecall.review import labelling, schemas
from rolecall.review.audit import Audit
from rolecall.review.editor import Editor, Reviewed
from rolecall.review.plan import LearningPlan, plan
from rolecall.sources import Documents, FilePath, load_schema, open_inputs

if TYPE_CHECKING:
    from rolecall.review.relearning import Relearning


class Page(BaseModel):
    total: int
    """How many documents match, on all pages."""
    documents: list[Listed]


class Review:
    def __init__(self, record: Record) -> None:
        self._record, self._listing, self._corrections = record, Listing(record), Corrections(record)

    @property
    def schema(self) -> Schema:
        """The types and roles that corrections may use."""
        return schemas.in_use(self._record)

    def add(
        self, inputs: Documents = (), *, schema: FilePath | Schema | None = None, llm: str | Llm | None = None
    ) -> int:
        """Adds documents to label, types to label them with, and an LLM to learn with.

        Returns how many of the documents were new.
        """
        given = load_schema(schema)
        opened = inputs if isinstance(inputs, Inputs) else open_inputs(inputs, exclude=[self._record.folder])
        documents = list(opened)
        known = self.schema.merged(given)
        if documents and not known.types:
            raise InputError("Labelling needs event types and their roles. Give --schema")
        if named := llm_choice.parse(llm):
            with llm_choice.choose(self._record, named):
                pass
        with self._record.transaction():
            if given.types:
                schemas.adopt(self._record, known)
            return self._listing.add(known.respell(documents))

    def documents(
        self,
        search: str = "",
        *,
        show: Show = "all",
        event_type: str | None = None,
        order: Order = "certainty",
        offset: int = 0,
        limit: int = 50,
    ) -> Page:
        """By default the failed come first, then the least certain, and last those that are done."""
        found = self._listing.find(search, show, event_type, order)
        return Page(total=len(found), documents=self._listing.rows(found[offset : offset + limit], search))

    def counts(self) -> dict[Show, int]:
        return self._listing.counts()

    def label_next(self, count: int = 20) -> list[Listed]:
        """The untouched documents that would teach most: uncertain, varied, and of types with few labels."""
        return labelling.most_useful(self._listing, self.labels(), count)

    def document(self, document: str) -> Reviewed:
        return self.edit(document).view()

    def edit(self, document: str, version: str | None = None) -> Editor:
        """With the `version` that the user was shown, an edit is refused if the document has changed."""
        return Editor(self._record, document, version)

    def undo(self) -> Edit | None:
        """Takes back the latest edit of any document."""
        with self._record.transaction():
            edit = self._corrections.undo()
            if edit:
                self._listing.refresh(edit.document)
        return edit

    def results(self) -> Iterator[Document]:
        """Each document's latest result with its corrections, in the order of the input."""
        for name in self._listing.find(order="input"):
            reviewed = self.document(name)
            if reviewed.is_extracted or reviewed.state != "new" or reviewed.document.status:
                yield reviewed.document.model_copy(update={"status": reviewed.document.status or "ok"})

    def labels(self) -> list[Document]:
        """The labels that `optimize` was given, and every event that the user has reviewed."""
        return labelling.labels(self._record)

    def export(self, out: FilePath, *, labels: bool = False) -> None:
        """Writes the results, or the labels, in the format that the suffix names."""
        documents = map(labelling.unmarked, self.labels()) if labels else self.results()
        formats.write_documents(Path(out), documents, self.schema)

    def learn(
        self,
        *,
        mile: bool | None = None,
        limit: int | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> "Relearning":
        """Runs `optimize` on the labels, then extracts the open documents again: all, or the first `limit`.

        By default MILE is trained, unless the project does without it or it had more labels than these.
        """
        from rolecall.review.relearning import relearn

        return relearn(
            self._record, mile, limit, {"max_tokens": max_tokens, "max_cost": max_cost}, on_progress
        )

    def learning_plan(self) -> LearningPlan:
        return plan(self._record, self.labels())

    def scores(self, run: int) -> list[RoundScore]:
        return RunLog.find(self._record, run).scores()

    def audit(self, size: int | None = None, *, seed: int | None = None, new: bool = False) -> Audit:
        """Goes on with the latest audit, or draws a sample of the models' values, 100 by default."""
        return Audit.open(self._record, size, seed, new=new)

    def latest_audit(self) -> Audit | None:
        return Audit.latest(self._record)
