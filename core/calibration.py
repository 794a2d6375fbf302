"""Turns a model's own probability into how often such values were right on held-out labels."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.documents import Argument

FEWEST_VALUES = 25
BINS = 10

# How far the labels may move each weight, as the spread of a normal prior.
_SLOPE_SPREAD, _SHIFT_SPREAD, _ROLE_SPREAD = 0.5, 1.5, 0.3
_NEWTON_STEPS = 25


class Outcome(NamedTuple):
    value: Argument
    right: bool


def outcomes(gold: Sequence[Argument], predicted: Iterable[Argument]) -> list[Outcome]:
    labels = set(map(scoring.by_span_and_role, gold))
    return [Outcome(value, scoring.by_span_and_role(value) in labels) for value in predicted]


class Calibration(BaseModel):
    """Platt scaling, with a shift for each role. With no probability to scale, the shifts are all."""

    slope: float
    shift: float
    roles: dict[str, float]
    values: int
    """How many held-out values it rests on."""

    @classmethod
    def fit(cls, given: Sequence[Outcome], rejected: Sequence[Outcome] = ()) -> "Calibration | None":
        """The candidates that a model rejected follow the same curve, and there are several times as many."""
        import numpy as np

        if len(given) < FEWEST_VALUES:
            return None
        held_out = [*given, *rejected]
        roles = sorted({value.role for value, _ in held_out})
        features = np.array([[_log_odds(v), 1, *(v.role == role for role in roles)] for v, _ in held_out])
        right = np.array([outcome.right for outcome in held_out])
        prior = np.array([1.0, 0.0, *(0.0 for _ in roles)])
        stiffness = np.array([_SLOPE_SPREAD, _SHIFT_SPREAD, *(_ROLE_SPREAD for _ in roles)]) ** -2
        weights = np.zeros_like(prior)
        for _ in range(_NEWTON_STEPS):
            fitted = 1 / (1 + np.exp(-features @ weights))
            gradient = features.T @ (fitted - right) + stiffness * (weights - prior)
            curvature = (features.T * fitted * (1 - fitted)) @ features + np.diag(stiffness)
            weights -= np.linalg.solve(curvature, gradient)
        slope, shift, *shifts = weights.round(4).tolist()
        return cls(slope=slope, shift=shift, roles=dict(zip(roles, shifts, strict=True)), values=len(given))

    def applied(self, value: Argument) -> Argument:
        odds = self.slope * _log_odds(value) + self.shift + self.roles.get(value.role, 0)
        return value.model_copy(update={"confidence": round(1 / (1 + math.exp(-odds)), 4)})


def expected_error(by_document: Sequence[Sequence[Outcome]]) -> tuple[float, tuple[float, float]] | None:
    """Expected calibration error over equal bins, and its 95% interval. None if no value has a confidence."""
    import numpy as np

    gaps, sizes = np.zeros((len(by_document), BINS)), np.zeros(len(by_document))
    for row, found in enumerate(by_document):
        for value, right in found:
            if value.confidence is not None:
                gaps[row, min(max(int(value.confidence * BINS), 0), BINS - 1)] += value.confidence - right
                sizes[row] += 1
    if not sizes.any():
        return None
    random = np.random.default_rng(0)
    samples = (random.integers(len(sizes), size=len(sizes)) for _ in range(scoring.RESAMPLES))
    errors = [abs(gaps[rows].sum(0)).sum() / max(sizes[rows].sum(), 1) for rows in samples]
    low, high = np.percentile(errors, [2.5, 97.5]).round(3).tolist()
    return round(float(abs(gaps.sum(0)).sum() / sizes.sum()), 3), (low, high)


def _log_odds(value: Argument) -> float:
    probability = 0.5 if value.confidence is None else min(max(value.confidence, 1e-3), 1 - 1e-3)
    return math.log(probability / (1 - probability))
