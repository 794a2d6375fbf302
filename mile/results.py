"""What prediction and training return. Importing this loads no ML library."""

from collections.abc import Callable

from pydantic import BaseModel

from rolecall.core.documents import Argument
from rolecall.core.scoring import Score

OnProgress = Callable[[int, int, str], None]
"""Told the steps done, the steps in all, and what is running."""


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
    arguments: list[Argument]
    alternatives: list[Argument]
    """Rejected candidates, each with its probability as `confidence`."""
    instances: list[Instance]
    """The closest labelled events. They shaped the answer only if the model has `retrieval` on."""
    certainty: float
    """The probability that the least certain role is right, whether it is filled or empty."""


class HeldOut(BaseModel):
    """A prediction by a model that did not train on the event's document."""

    document_id: str
    event_index: int
    prediction: Prediction


class TrainingReport(BaseModel):
    events: int
    arguments: int
    unreachable_arguments: int
    """Labelled values that the model cannot give: outside its window, too long, or cutting a word."""
    seconds: float
    """Training time, over every run that it took."""
    device: str
    stopped_early: bool
    threshold: float
    estimate: Score | None
    """Arg-C on `held_out`. None when there are too few labels for one."""
    note: str
    """How the estimate was made, or why there is none."""
    held_out: list[HeldOut]
