"""Learns checks by trying the vocabulary on stored answers, which costs no LLM call."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from rolecall.core import scoring
from rolecall.core.checks import VOCABULARY, changed_by, distinct, in_order, name_of
from rolecall.core.documents import Argument, Mention
from rolecall.core.schema import fold
from rolecall.core.scoring import Counts

Cell = tuple[str, str]
"""An event type and one of its roles."""
Plan = dict[Cell, tuple[str, ...]]
Tally = Callable[[Cell, tuple[str, ...]], Counts]

# A few answers can flatter any check, so it must also hold for the labels themselves.
LABELS_KEPT = 0.85
LABELS_BEHIND_A_FILTER = 5
# Gain is counted in answers put right. A check for some roles only must earn more than one for all.
GAIN_FOR_ALL_ROLES = 0.5
GAIN_FOR_SOME_ROLES = 1.5
FOLDS = 5

_CANDIDATES = [
    check for name, kind in VOCABULARY.items() for check in [f"{name}={n}" for n in kind.limits] or [name]
]


@dataclass(frozen=True)
class Answered:
    """A labelled event, and what a model said of it before any check."""

    mention: Mention
    answers: Sequence[Argument]


class Scope(NamedTuple):
    """Cells that take or lose a check together."""

    cells: list[Cell]
    needed: float
    candidates: list[str]


class _Values:
    """One role's values in one example. Most checks change nothing, so each is tried on them only once."""

    def __init__(self, example: Answered, gold: list[Argument], values: list[Argument]) -> None:
        self._example, self._gold, self._values = example, gold, values
        self._next: dict[str, _Values | None] = {}
        self._counts = scoring.count(gold, values)

    def counts(self, checks: Sequence[str]) -> Counts:
        now = self
        for check in checks if self._values else ():
            now = (now._next[check] if check in now._next else now._try(check)) or now
        return now._counts

    def _try(self, check: str) -> "_Values | None":
        example = self._example
        checked = changed_by(check, self._values, example.mention, example.answers)
        self._next[check] = None if checked is None else _Values(example, self._gold, distinct(checked))
        return self._next[check]


class CheckSearch:
    """A greedy search. A check is tried on all roles, on each role name across types, and on each role."""

    def __init__(self, examples: Sequence[Answered], start: Plan, locked: Collection[Cell] = ()) -> None:
        self._examples, self._start = examples, start
        self._values = cache(self._unchecked)
        self._roles = defaultdict(list)
        for kind, role in start:
            self._roles[kind].append(role)
        free = sorted(cell for cell in start if cell not in locked)
        shared = defaultdict(list)
        for cell in free:
            shared[fold(cell[1])].append(cell)
        narrow = [cells for cells in shared.values() if len(cells) > 1] + [[cell] for cell in free]
        # Labels cannot vouch for a threshold, so it is only set from all the answers together.
        no_threshold = [check for check in _CANDIDATES if name_of(check) != "min_confidence"]
        self._scopes = [Scope(free, GAIN_FOR_ALL_ROLES, _CANDIDATES)]
        self._scopes += [Scope(cells, GAIN_FOR_SOME_ROLES, no_threshold) for cells in narrow]

    def fit(self, among: Collection[int] | None = None) -> Plan:
        """The best checks for the examples at these positions, or for all."""
        by_type = defaultdict(list)
        for index in range(len(self._examples)) if among is None else sorted(among):
            by_type[self._examples[index].mention.event.type].append(index)

        def tallies(*, of_labels: bool) -> Tally:
            values = {
                (kind, role): [self._values(index, role, of_labels) for index in by_type[kind]]
                for kind, role in self._start
            }
            return cache(lambda cell, checks: scoring.total([v.counts(checks) for v in values[cell]]))

        tally, labels_kept = tallies(of_labels=False), tallies(of_labels=True)
        scopes = [
            Scope(cells, needed, [check for check in candidates if _holds(check, cells, labels_kept)])
            for cells, needed, candidates in self._scopes
        ]
        plan = dict(self._start)
        while move := _best_move(plan, scopes, tally):
            plan |= move
        return plan

    def cross_validated(self) -> list[Counts]:
        """Each example's counts under checks that were learned without it."""
        everything = range(len(self._examples))
        plans = [
            self.fit([i for i in everything if i % FOLDS != fold_number]) for fold_number in range(FOLDS)
        ]
        return [self.counts(index, plans[index % FOLDS]) for index in everything]

    def counts(self, index: int, plan: Plan) -> Counts:
        kind = self._examples[index].mention.event.type
        return scoring.total(
            self._values(index, role, False).counts(plan[kind, role]) for role in self._roles[kind]
        )

    def _unchecked(self, index: int, role: str, of_labels: bool) -> _Values:
        mention = self._examples[index].mention
        example = Answered(mention, mention.event.arguments) if of_labels else self._examples[index]
        gold = scoring.of_role(mention.event.arguments, role)
        return _Values(example, gold, scoring.of_role(example.answers, role))


def _holds(check: str, cells: Sequence[Cell], labels_kept: Tally) -> bool:
    labels = scoring.total(labels_kept(cell, (check,)) for cell in cells)
    enough = LABELS_BEHIND_A_FILTER if VOCABULARY[name_of(check)].filters else 1
    return labels.gold >= enough and labels.correct >= LABELS_KEPT * labels.gold


def _best_move(plan: Plan, scopes: Sequence[Scope], tally: Tally) -> Plan | None:
    now = {cell: tally(cell, checks) for cell, checks in plan.items()}
    # F1 rises exactly when right answers gained exceed this share of all answers gained.
    toll = max(scoring.total(now.values()).f1, 1) / 200

    def gain(cell: Cell, checks: tuple[str, ...]) -> float:
        new = tally(cell, checks)
        return new.correct - now[cell].correct - toll * (new.predicted - now[cell].predicted)

    best, best_margin = None, -1e-6
    for scope in scopes:
        for move in _moves(plan, scope):
            margin = sum(gain(cell, checks) for cell, checks in move.items()) - scope.needed
            if margin > best_margin + 1e-9:
                best, best_margin = move, margin
    return best


def _moves(plan: Plan, scope: Scope) -> Iterator[Plan]:
    """Each way to add a check to the scope's cells, or to take one away."""
    for check in scope.candidates:
        yield {cell: _with(plan[cell], check) for cell in scope.cells}
    for check in sorted({check for cell in scope.cells for check in plan[cell]}):
        yield {cell: tuple(c for c in plan[cell] if c != check) for cell in scope.cells}


@cache
def _with(checks: tuple[str, ...], check: str) -> tuple[str, ...]:
    return in_order([*checks, check])
