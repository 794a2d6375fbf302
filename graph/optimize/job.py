"""What stays fixed through one optimize run, and so stays out of its checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.client import Client
from rolecall.agents.llm.messages import Unanswered
from rolecall.agents.rule_writer import RuleWriter
from rolecall.agents.writer_prompts import demonstration
from rolecall.core.check_search import Answered, CheckSearch
from rolecall.core.demonstrations import Demonstrations
from rolecall.core.documents import Mention
from rolecall.core.evidence import Failure
from rolecall.core.rules import LEVELS, Rule, RuleSet
from rolecall.core.schema import Schema
from rolecall.graph.optimize.adviser import Adviser
from rolecall.graph.optimize.examples import Examples
from rolecall.graph.optimize.methods import Method
from rolecall.graph.optimize.state import Branch, Trial
from rolecall.graph.progress import OnProgress, counter
from rolecall.memory.rule_index import RuleIndex
from rolecall.memory.runs import RunLog

FEWEST_TO_COMPARE = 20
_MOST_DEMONSTRATIONS = 8
_DEMONSTRATED_WORDS = 50


@dataclass(frozen=True)
class Job:
    method: Method
    schema: Schema
    examples: dict[str, Examples]
    stored_rules: RuleSet
    """The project's rules when the run began."""
    reader: Client
    writer: Client
    index: RuleIndex
    adviser: Adviser | None
    log: RunLog
    on_progress: OnProgress

    def demonstrations(self, name: str, *, held_out: bool) -> Demonstrations:
        """The held-out examples are shown only once the run has ended."""
        examples, roles = self.examples[name], list(self.schema.types[name].roles)
        chosen = (examples.all if held_out else examples.learning)[:_MOST_DEMONSTRATIONS]
        return {name: [demonstration(mention, roles, _DEMONSTRATED_WORDS) for mention in chosen]}

    def rule_writer(self, name: str) -> RuleWriter:
        levels = LEVELS[: self.method.settings.levels]
        kind, examples = self.schema.types[name], self.examples[name].all
        return RuleWriter(self.writer, name, kind, levels, examples, self.method.writes_cautiously)

    def read(self, branch: Branch, trial: Trial, examples: Sequence[Mention], step: str) -> None:
        tick = counter(self.on_progress, branch.type, f"round {branch.round}: infer", len(examples))
        shown = self.demonstrations(branch.type, held_out=False)
        extractor = Extractor(self.reader, self.schema, shown, reasoning=self.method.reasons_aloud)
        trial.readings = extractor.read(examples, {branch.type: trial.rules}, step, tick)
        for reading in trial.readings:
            stop_if_transient(reading.failure)

    def visible(self, branch: Branch) -> list[Mention]:
        """The examples that may shape this round. The held-out ones join for the last refinement."""
        examples = self.examples[branch.type]
        return examples.all if 0 < branch.round == self.method.last_round else examples.learning

    @property
    def compares_with_start(self) -> bool:
        """A small model can do worse with sentences than with none, but it takes some labels to tell."""
        events = sum(len(examples.all) for examples in self.examples.values())
        return not self.method.from_scratch and events >= FEWEST_TO_COMPARE

    def starting_rules(self, name: str) -> dict[str, Rule]:
        stored = self.stored_rules.get(name, {})
        kept = {role: rule for role, rule in stored.items() if rule.locked or not self.method.from_scratch}
        return {role: kept.get(role, Rule()) for role in self.schema.types[name].roles}

    def check_search(
        self, branches: Sequence[Branch], trials: Sequence[Trial]
    ) -> tuple[CheckSearch, list[Mention]]:
        """A search over these trials' answers, and the examples in the order that it numbers them."""
        answered = [
            Answered(mention, reading.answers)
            for branch, trial in zip(branches, trials, strict=True)
            for mention, reading in zip(self.examples[branch.type].all, trial.readings, strict=True)
        ]
        first = {(b.type, role): rule for b in branches for role, rule in b.trials[0].rules.items()}
        locked = {cell for cell, rule in first.items() if rule.locked}
        search = CheckSearch(answered, {cell: rule.checks for cell, rule in first.items()}, locked)
        return search, [example.mention for example in answered]


def stop_if_transient(failure: Failure | None) -> None:
    """A server's bad moment must not decide which rules win."""
    if failure and failure.transient:
        raise Unanswered(f"{failure.reason}\nRun the command again to go on from here.")
