"""Counts right and wrong arguments, and puts intervals on F1."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from rolecall.core.documents import Argument
from rolecall.core.schema import fold

if TYPE_CHECKING:  # Every command imports this module, and few need NumPy.
    import numpy as np
    from numpy.typing import NDArray

RESAMPLES = 1000
FEWEST_FOR_INTERVAL = 5

MistakeKind = Literal["missed", "extra", "wrong_boundary", "wrong_role"]
Identity = Callable[[Argument], Hashable]


@dataclass(frozen=True)
class Counts:
    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.correct + other.correct, self.predicted + other.predicted, self.gold + other.gold)

    @property
    def errors(self) -> int:
        return self.predicted + self.gold - 2 * self.correct

    @property
    def f1(self) -> float:
        """In percent. Finding nothing where there is nothing is a perfect score."""
        size = self.predicted + self.gold
        return 200 * self.correct / size if size else 100.0


class Score(BaseModel):
    """Precision, recall and F1 in percent, with the counts behind them."""

    precision: float
    recall: float
    f1: float
    interval: tuple[float, float] | None = None
    """95% bootstrap interval of F1, where there are enough documents for one."""
    correct: int
    predicted: int
    gold: int


@dataclass(frozen=True)
class Mistake:
    kind: MistakeKind
    gold: Argument | None
    predicted: Argument | None


def by_span(argument: Argument) -> Hashable:
    """What Arg-I compares."""
    return argument.start, argument.end


def by_span_and_role(argument: Argument) -> Hashable:
    """What Arg-C compares."""
    return argument.start, argument.end, fold(argument.role)


def count(
    gold: Sequence[Argument], predicted: Sequence[Argument], identity: Identity = by_span_and_role
) -> Counts:
    """Compares one event's arguments as multisets, as the RAMS scorer does."""
    if not (gold and predicted):
        return Counts(0, len(predicted), len(gold))
    shared = Counter(map(identity, gold)) & Counter(map(identity, predicted))
    return Counts(shared.total(), len(predicted), len(gold))


def total(counts: Iterable[Counts]) -> Counts:
    correct = predicted = gold = 0
    for part in counts:
        correct, predicted, gold = correct + part.correct, predicted + part.predicted, gold + part.gold
    return Counts(correct, predicted, gold)


def of_role(arguments: Iterable[Argument], role: str) -> list[Argument]:
    return [argument for argument in arguments if argument.role == role]


def mistakes(gold: Sequence[Argument], predicted: Sequence[Argument]) -> list[Mistake]:
    """Pairs up one event's arguments, and names what is wrong with each that is not right."""
    tests: list[tuple[MistakeKind | None, Callable[[Argument, Argument], bool]]] = [
        (None, lambda g, p: by_span_and_role(g) == by_span_and_role(p)),
        ("wrong_role", lambda g, p: by_span(g) == by_span(p)),
        ("wrong_boundary", lambda g, p: fold(g.role) == fold(p.role) and g.overlaps(p)),
    ]
    missed, extra, found = list(gold), list(predicted), []
    for kind, pairs in tests:
        for guess in list(extra):
            truth = next((g for g in missed if pairs(g, guess)), None)
            if truth is not None:
                missed.remove(truth)
                extra.remove(guess)
                found += [Mistake(kind, truth, guess)] if kind else []
    return found + [Mistake("missed", g, None) for g in missed] + [Mistake("extra", None, p) for p in extra]


def score(per_document: Sequence[Counts], *, with_interval: bool = True) -> Score:
    counts = total(per_document)
    enough = with_interval and len(per_document) >= FEWEST_FOR_INTERVAL
    return Score(
        precision=_percent(counts.correct, counts.predicted),
        recall=_percent(counts.correct, counts.gold),
        f1=_percent(2 * counts.correct, counts.predicted + counts.gold),
        interval=interval(resampled_f1(per_document)) if enough else None,
        correct=counts.correct,
        predicted=counts.predicted,
        gold=counts.gold,
    )


def resampled_f1(per_document: Sequence[Counts]) -> "NDArray[np.float64]":
    """F1 on bootstrap samples of documents. The seed is fixed, so two systems meet the same samples."""
    import numpy as np

    correct = np.array([c.correct for c in per_document])
    size = np.array([c.predicted + c.gold for c in per_document])
    random = np.random.default_rng(0)
    samples = (random.integers(len(size), size=len(size)) for _ in range(RESAMPLES))
    return np.array([200 * correct[rows].sum() / max(size[rows].sum(), 1) for rows in samples])


def interval(samples: "NDArray[np.float64]") -> tuple[float, float]:
    import numpy as np

    low, high = np.percentile(samples, [2.5, 97.5])
    return round(float(low), 2), round(float(high), 2)


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 2) if whole else 0.0
