"""What the optimize graph carries from step to step."""

from collections.abc import Mapping, Sequence
from operator import or_
from typing import Annotated, Any, TypedDict

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.documents import Mention
from rolecall.core.evidence import Reading
from rolecall.core.rules import Revision, Rule, apply_checks
from rolecall.core.scoring import Counts, Mistake
from rolecall.memory.runs import ToolCall


class Trial(BaseModel):
    """A type's rules, and what the model answered with them on each example."""

    round: int = 0
    rules: dict[str, Rule] = {}
    readings: list[Reading] = []

    def counts(self, examples: Sequence[Mention], role: str | None = None) -> list[Counts]:
        """For each of `examples`, which are the branch's first. A failed reading misses every label."""
        counts = []
        for mention, reading in zip(examples, self.readings, strict=False):
            gold, found = mention.event.arguments, apply_checks(self.rules, mention, reading.answers)[0]
            if role is not None:
                gold, found = scoring.of_role(gold, role), scoring.of_role(found, role)
            counts.append(scoring.count(gold, found))
        return counts

    def f1(self, examples: Sequence[Mention], role: str | None = None) -> float:
        return scoring.total(self.counts(examples, role)).f1

    def mistakes(self, examples: Sequence[Mention], index: int, roles: Sequence[str]) -> list[Mistake]:
        """The mistakes in these roles that a rule could mend. A failed reading has none."""
        mention, reading = examples[index], self.readings[index]
        gold, found = mention.event.arguments, apply_checks(self.rules, mention, reading.answers)[0]
        # The model gives words and code finds their place, so no rule can pick another mention of them.
        agreed = {(a.role, a.text) for a in gold} & {(a.role, a.text) for a in found}
        gold, found = ([a for a in side if (a.role, a.text) not in agreed] for side in (gold, found))
        mistakes = [] if reading.failure else scoring.mistakes(gold, found)
        return [m for m in mistakes if any(a and a.role in roles for a in (m.gold, m.predicted))]

    def rewritten(self, prose: Mapping[str, Mapping[str, str]]) -> "Trial":
        """With these sentences, by role and level, and no readings yet."""
        rules = {role: rule.changed(**prose.get(role, {})) for role, rule in self.rules.items()}
        return Trial(round=self.round, rules=rules)

    def with_checks(self, checks: Mapping[str, tuple[str, ...]]) -> "Trial":
        rules = {role: rule.changed(checks=checks[role]) for role, rule in self.rules.items()}
        return self.model_copy(update={"rules": rules})

    @property
    def failures(self) -> list[str]:
        return [reading.failure.reason for reading in self.readings if reading.failure]


class Branch(BaseModel):
    """One event type's progress."""

    type: str
    round: int = 0
    recalled: list[Revision] = []
    namesakes: list[Revision] = []
    """What other branches have learned for roles of the same names, as of the last meeting."""
    draft: Trial = Trial()
    """The rules being tried in this round."""
    best: Trial = Trial()
    """The rules that the next round builds on."""
    trials: list[Trial] = []
    """Every round's draft, from the first rules on."""
    start: Trial | None = None
    """The sentences that the run began with, often none, if they are to be compared with the learned ones."""
    went_back: bool = False
    """The run's sentences lost that comparison."""
    before_last_round: Trial | None = None
    """The best rules that owe nothing to the held-out examples."""
    targets: list[str] = []
    """The roles being rewritten."""
    shown: list[int] = []
    """The examples that the writer sees in this round."""
    feedback: str = ""
    stalls: dict[str, int] = {}
    """How often each role was rewritten to no gain."""
    writer_echoed: bool = False
    """It tried rules that had been tried already. Such a model gains nothing from more rounds."""
    tool_calls: list[ToolCall] = []
    """The writer's, until the step's entry in the trace takes them."""
    history: list[Revision] = []
    problems: list[str] = []


class State(TypedDict):
    """Plain JSON, so that loading a checkpoint imports nothing."""

    branches: Annotated[dict[str, dict[str, Any]], or_]


def load(state: State) -> list[Branch]:
    return [Branch.model_validate(state["branches"][name]) for name in sorted(state["branches"])]


def store(branches: Sequence[Branch]) -> State:
    return {"branches": {branch.type: branch.model_dump(mode="json") for branch in branches}}
