"""What prediction and training return. Importing this loads no ML library."""

from collections.abc import Callable

from pydantic import BaseModel

from rolecall.core.evidence import Prediction
from rolecall.core.scoring import Score

OnProgress = Callable[[int, int, str], None]
"""Told the steps done, the steps in all, and what is running."""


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
