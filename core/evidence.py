"""What each model made of an event: the facts that the run log keeps, and that `why` reads."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel

from rolecall.core.checks import Change
from rolecall.core.documents import Argument, Document, Event, Span


@dataclass(frozen=True)
class Failure:
    reason: str
    transient: bool = False
    """The server failed, not the model, so a later run may succeed."""


class Finding(BaseModel):
    """Who says that a text holds an event."""

    by: Literal["detector", "llm"]
    probability: float | None
    like: str | None = None
    """The labelled trigger that the detector finds it most like."""


class Found(NamedTuple):
    type: str
    trigger: Span | None
    finding: Finding

    @property
    def event(self) -> Event:
        return Event(type=self.type, trigger=self.trigger, confidence=self.finding.probability)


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

    found: Finding | None = None
    """None for an event that the input gave."""
    llm: Reading | None
    mile: Prediction | None
    changes: list[Change]
    rule_versions: dict[str, int]


class Result(NamedTuple):
    """What extraction made of one document."""

    document: Document
    evidence: list[Evidence]
    """One for each event."""
    found: bool = False
    """The input listed no events, so they were looked for."""
    basis: str | None = None
    """A fingerprint of all that decided the result."""
