"""Learning from corrections: `optimize` on the labels, then a new extraction, and what that changed."""

import logging
from collections import Counter
from typing import Any

from pydantic import BaseModel

from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError
from rolecall.graph.optimize.report import OptimizeReport
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.progress import OnProgress
from rolecall.memory.corrections import Corrections
from rolecall.memory.listing import Listing
from rolecall.memory.record import Record
from rolecall.project import Project
from rolecall.review import labelling, schemas
from rolecall.review.plan import latest_optimize, plan

log = logging.getLogger(__name__)

_EXAMPLES = 20


class Difference(BaseModel):
    """The events and values that a document lost and gained."""

    document: str
    before: list[str]
    after: list[str]


class Relearning(BaseModel):
    report: OptimizeReport
    extracted: int = 0
    failed: int = 0
    changed: int = 0
    examples: list[Difference] = []
    """The first of the documents that changed."""


def relearn(
    record: Record, mile: bool | None, limit: int | None, caps: dict[str, Any], on_progress: OnProgress
) -> Relearning:
    labels, schema, listing = labelling.labels(record), schemas.in_use(record), Listing(record)
    if not any(mention.event.arguments for mention in mentions(labels)):
        raise InputError("There is nothing to learn from yet. Accept or correct an event that has a value")
    planned = plan(record, labels)
    if planned.caution:
        log.warning("%s", planned.caution)
    earlier = latest_optimize(record) or {}
    settings = OptimizeSettings(**{k: v for k, v in earlier.items() if k in OptimizeSettings.model_fields})
    with Project(record.folder) as project:
        mile = planned.mile if mile is None else mile
        report = project.optimize(labels, settings, schema=schema, mile=mile, on_progress=on_progress, **caps)
        outcome = Relearning(report=report)
        inputs = [d for d in map(listing.as_input, listing.find(show="open")[:limit]) if d and d.text]
        before = {document.id: _facts(_as_shown(record, document.id)) for document in inputs}
        if inputs:
            project.extract(inputs, schema=schema, on_progress=on_progress, **caps)
    for name, old in before.items():
        document = _as_shown(record, name)
        new = _facts(document)
        outcome.extracted += 1
        outcome.failed += document.status == "failed"
        outcome.changed += old != new
        if old != new and len(outcome.examples) < _EXAMPLES:
            gone, come = ([words for words, *_ in side] for side in (old - new, new - old))
            outcome.examples.append(Difference(document=name, before=gone, after=come))
    return outcome


def _as_shown(record: Record, name: str) -> Document:
    document = Listing(record).get(name)
    assert document
    return Corrections(record).apply([document])[0]


def _facts(document: Document) -> Counter[tuple[str, int | None]]:
    """Each event and value in words, with where it starts."""
    facts: Counter[tuple[str, int | None]] = Counter()
    for event in document.events or []:
        words, start = (f" at {event.trigger.text}", event.trigger.start) if event.trigger else ("", None)
        facts[f"{event.type} event{words}", start] += 1
        facts.update((f"{argument.role}: {argument.text}", argument.start) for argument in event.arguments)
    return facts
