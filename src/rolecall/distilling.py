"""`mile distill`: the LLM labels documents, and MILE learns from those and from the user's labels."""

from collections.abc import Sequence

from pydantic import BaseModel

from rolecall.core.documents import Document, mentions
from rolecall.core.errors import RolecallError
from rolecall.core.schema import Schema
from rolecall.extraction import Extraction
from rolecall.graph.progress import OnProgress
from rolecall.graph.training import MileReport, Taught, train_mile
from rolecall.memory.calls import Usage
from rolecall.memory.record import Record
from rolecall.mile.settings import MileSettings


class DistillReport(BaseModel):
    mile: MileReport
    """Its estimate comes from the user's labels alone."""
    documents: int
    events: int
    """What the LLM labelled."""
    errors: dict[str, str | None]
    """Why each document that was left out failed, by its id."""
    usage: Usage


def distill(
    record: Record,
    labels: Sequence[Document],
    schema: Schema,
    teacher: Extraction,
    settings: MileSettings,
    on_progress: OnProgress,
) -> DistillReport:
    # The LLM's answers for a labelled text would contradict the user, and leak into the held-out score.
    labelled = {_plain(document.text) for document in labels}
    taught = [
        d.model_copy(update={"id": f"llm:{d.id}", "all_events_marked": False})
        for d in teacher
        if d.status == "ok" and _plain(d.text) not in labelled
    ]
    if not any(mention.event.arguments for mention in mentions(taught)):
        why = next((f" The first failure: {error}" for error in teacher.errors.values()), "")
        raise RolecallError(f"The LLM labelled no value in any new text, so MILE stays as it is.{why}")
    lessons = Taught(taught, _for_detector(taught, teacher.found_by_detector))
    return DistillReport(
        mile=train_mile(record, labels, schema, settings, on_progress, on_request=True, taught=lessons),
        documents=len(taught),
        events=len(mentions(taught)),
        errors=teacher.errors,
        usage=teacher.usage,
    )


def _for_detector(taught: list[Document], own_types: Sequence[str]) -> list[Document]:
    """The detector would only drift if it learned from what it found itself."""
    if not own_types:
        return taught
    others = ((d, [event for event in d.events or [] if event.type not in own_types]) for d in taught)
    return [document.model_copy(update={"events": events}) for document, events in others if events]


def _plain(text: str) -> str:
    return " ".join(text.split())
