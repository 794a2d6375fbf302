"""What each model made of an event: the facts that the run log keeps, and that `why` reads."""

from dataclasses import dataclass

from pydantic import BaseModel

from rolecall.core.checks import Change
from rolecall.core.documents import Argument


@dataclass(frozen=True)
class Failure:
    reason: str
    transient: bool = False
    """The server failed, not the model, so a later run may succeed."""


class Reading(BaseModel):
    """What an LLM said of one event, before any check."""

    answers: list[Argument] = []
    rejected: list[tuple[str, str]] = []
    """The role and text of each answer that is not in the document."""
    failure: Failure | None = None


class Instance(BaseModel):
    """A labelled event that can be retrieved."""

    document_id: str
    event_index: int
    type: str
    text: str
    """The words around the trigger."""
    values: dict[str, list[str]]
    """The labelled values of each filled role."""


class Prediction(BaseModel):
    """What MILE said of one event, before any check."""

    arguments: list[Argument]
    alternatives: list[Argument]
    """Rejected candidates, each with its probability as `confidence`."""
    instances: list[Instance]
    """The closest labelled events. They shaped the answer only if the model has `retrieval` on."""
    certainty: float
    """The probability that the least certain role is right, whether it is filled or empty."""


class Evidence(BaseModel):
    """How one event's arguments came about. Projects store it, so a new field needs a default."""

    llm: Reading | None
    mile: Prediction | None
    changes: list[Change]
    rule_versions: dict[str, int]
