"""What learning from corrections would do, before it starts."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from rolecall.core.documents import Document, mentions
from rolecall.graph.strategy import mile_folder
from rolecall.memory.labels import LabelStore
from rolecall.memory.listing import Listing
from rolecall.memory.record import Record


class LearningPlan(BaseModel):
    reviewed: int
    given: int
    """How many labelled events come from the review, and how many from `optimize`."""
    by_type: dict[str, int]
    open: int
    """The documents that are not done, which are extracted again."""
    mile: bool
    """Whether MILE is trained by default."""
    caution: str


def plan(record: Record, labels: Sequence[Document]) -> LearningPlan:
    events = [mention.event for mention in mentions(labels)]
    reviewed, trained_on = sum(bool(event.review) for event in events), _trained_on(record)
    cautions = []
    if record.setting("learned_before_labels_were_kept") and not LabelStore(record).all():
        cautions.append(
            "This project did not keep the labels that its rules came from. "
            "Run `optimize` on them once more, and they will count beside your corrections."
        )
    if trained_on > len(events):
        cautions.append(
            f"MILE was trained on {trained_on} events and these are {len(events)}, "
            "so by default it stays as it is."
        )
    return LearningPlan(
        reviewed=reviewed,
        given=len(events) - reviewed,
        by_type=dict(Counter(event.type for event in events).most_common()),
        open=Listing(record).counts()["open"],
        mile=trained_on <= len(events) if trained_on else latest_optimize(record) is None,
        caution=" ".join(cautions),
    )


def latest_optimize(record: Record) -> dict[str, Any] | None:
    """The settings of the latest `optimize` that finished."""
    sql = "SELECT settings FROM runs WHERE kind = 'optimize' AND status = 'done' ORDER BY touched DESC"
    return next((json.loads(row[0]) for row in record.rows(sql)), None)


def _trained_on(record: Record) -> int:
    # The model's own reader would load torch, which takes seconds. A damaged model is not worth keeping.
    try:
        return int(json.loads((mile_folder(record.folder) / "mile.json").read_bytes())["report"]["events"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0
