"""Precision, measured on a random sample of the values that the models gave."""

import random
from bisect import bisect_right
from itertools import accumulate
from math import sqrt
from pathlib import Path
from statistics import NormalDist

from pydantic import BaseModel

from rolecall.core.errors import InputError
from rolecall.memory.audits import AuditItem, AuditStore, Draw
from rolecall.memory.listing import Listing
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.review import audit_sheet
from rolecall.sources import FilePath

DEFAULT_SIZE = 100
MOST = 2000

_Z = NormalDist().inv_cdf(0.975)


class AuditReport(BaseModel):
    audit: int
    seed: int
    population: int
    """How many values the sample was drawn from."""
    size: int
    checked: int
    correct: int
    precision: float | None
    """In percent, of the values checked so far."""
    interval: tuple[float, float] | None
    """95% Wilson interval."""
    outdated: bool
    """Something has been extracted since the draw, so this describes the results as they were."""


class Audit:
    """The sample is in random order, so the part that is checked so far is a random sample too."""

    def __init__(self, record: Record, draw: Draw) -> None:
        self._store, self._draw = AuditStore(record), draw

    @classmethod
    def latest(cls, record: Record) -> "Audit | None":
        draw = AuditStore(record).latest()
        return cls(record, draw) if draw else None

    @classmethod
    def open(cls, record: Record, size: int | None, seed: int | None, *, new: bool) -> "Audit":
        if size is not None and not 1 <= size <= MOST:
            raise InputError(f"A sample has from 1 to {MOST:,} values")
        with record.transaction():
            latest = cls.latest(record)
            if latest is None or new:
                # Drawing again should give other values, and the same ones in any copy of the project.
                next_seed = latest.id if latest else 0
                return cls(record, _draw(record, size or DEFAULT_SIZE, next_seed if seed is None else seed))
        report = latest.report()
        if min(size or report.size, report.population) != report.size or seed not in (None, report.seed):
            raise InputError(
                f"Audit {report.audit} has {report.size} values, drawn with seed {report.seed}. "
                "Give --new to draw another"
            )
        return latest

    @property
    def id(self) -> int:
        return self._draw.id

    def items(self) -> list[AuditItem]:
        return self._store.items(self.id)

    def item(self, number: int) -> AuditItem:
        for item in self._store.items(self.id, number):
            return item
        raise InputError(f"Audit {self.id} has no item {number}")

    def answers(self) -> list[bool | None]:
        """Whether each item is right, from item 1 on."""
        return self._store.answers(self.id)

    def mark(self, number: int, correct: bool | None) -> None:
        """None takes the answer back."""
        self._store.mark(self.id, self.item(number).number, correct)

    def write_sheet(self, path: FilePath) -> None:
        """A .csv or .xlsx with a row for each item, and a column `correct` to fill in."""
        audit_sheet.write(Path(path), self.items())

    def read_sheet(self, path: FilePath) -> None:
        """Takes all of the sheet's answers, or none if one cannot be read."""
        for number, correct in audit_sheet.read(Path(path), self.items()).items():
            self._store.mark(self.id, number, correct)

    def report(self) -> AuditReport:
        answers = self.answers()
        checked, correct = len(answers) - answers.count(None), answers.count(True)
        return AuditReport(
            audit=self.id,
            seed=self._draw.seed,
            population=self._draw.population,
            size=len(answers),
            checked=checked,
            correct=correct,
            precision=round(100 * correct / checked, 2) if checked else None,
            interval=wilson(correct, checked) if checked else None,
            outdated=self._store.last_result() != self._draw.last_result,
        )


def wilson(correct: int, checked: int) -> tuple[float, float]:
    """In percent."""
    centre = correct + _Z**2 / 2
    reach = _Z * sqrt(correct * (checked - correct) / checked + _Z**2 / 4)
    low, high = (round(abs(100 * edge / (checked + _Z**2)), 2) for edge in (centre - reach, centre + reach))
    return low, high


def _draw(record: Record, size: int, seed: int) -> Draw:
    documents, results = Listing(record).answers(), ResultStore(record)
    firsts = [0, *accumulate(count for _, count in documents)]
    population = firsts[-1]
    if not population:
        raise InputError(f"{record.folder} has no extracted value to check. Run `extract` first")
    items = []
    for number, drawn in enumerate(random.Random(seed).sample(range(population), min(size, population)), 1):
        position = bisect_right(firsts, drawn) - 1
        stored = results.get(documents[position][0])
        assert stored
        values = [(event, value) for event in stored.document.events or [] for value in event.arguments]
        event, value = values[drawn - firsts[position]]
        items.append(
            AuditItem(
                number=number,
                document=stored.document.id,
                run=stored.run,
                text=stored.document.text,
                type=event.type,
                trigger=event.trigger,
                value=value,
            )
        )
    return AuditStore(record).add(seed, population, items)
