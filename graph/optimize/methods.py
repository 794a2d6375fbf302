"""The choices in which HERO as published and the default method differ."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil
from typing import ClassVar

from rolecall.core.documents import Mention
from rolecall.core.rules import Rule
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.optimize.state import Branch

Focus = tuple[list[str], list[int]]
"""The roles to rewrite, and the examples whose mistakes the writer sees."""


class Method(ABC):
    examples: ClassVar[int]
    reasons_aloud: ClassVar[bool]
    from_scratch: ClassVar[bool]
    """The first rules come from the model alone: no examples, no rule memory, no earlier rules."""
    learns_checks: ClassVar[bool]
    holds_out: ClassVar[bool]
    uses_tools: ClassVar[bool]
    writes_cautiously: ClassVar[bool]
    opening_rounds: ClassVar[int]

    def __init__(self, settings: OptimizeSettings) -> None:
        self.settings = settings
        self.last_round = 0 if settings.first_rules_only else self.opening_rounds + settings.iterations

    @abstractmethod
    def accepts(self, branch: Branch, examples: Sequence[Mention]) -> bool:
        """Whether the next round builds on this round's draft."""

    @abstractmethod
    def focus(self, branch: Branch, examples: Sequence[Mention], roles: list[str]) -> Focus:
        """What to work on, among the roles that are not locked."""

    @abstractmethod
    def final_rules(self, branch: Branch, examples: Sequence[Mention]) -> dict[str, Rule]: ...

    def _random_example(self, branch: Branch, among: Sequence[int]) -> list[int]:
        return random.Random(f"{self.settings.seed} {branch.type} {branch.round}").sample(
            among, min(1, len(among))
        )


class PaperMethod(Method):
    examples, opening_rounds = 5, 1
    reasons_aloud = from_scratch = True
    learns_checks = holds_out = uses_tools = writes_cautiously = False

    def accepts(self, branch: Branch, examples: Sequence[Mention]) -> bool:
        return True

    def focus(self, branch: Branch, examples: Sequence[Mention], roles: list[str]) -> Focus:
        trial = branch.best
        answered = [index for index, reading in enumerate(trial.readings) if not reading.failure]
        if not (roles and answered):
            return [], []
        if branch.round <= self.opening_rounds or self.settings.random_instance:
            return roles, self._random_example(branch, answered)
        worst = min(roles, key=lambda role: trial.f1(examples, role))  # Equation 5.
        scores = trial.counts(examples, worst)
        # Equation 6. Every role is rewritten; the worst leads the list.
        return sorted(roles, key=lambda role: role != worst), [
            min(answered, key=lambda index: scores[index].f1)
        ]

    def final_rules(self, branch: Branch, examples: Sequence[Mention]) -> dict[str, Rule]:
        """Equation 7: each role takes its best refined round, the latest on a tie."""
        refined = branch.trials[:0:-1] or branch.trials
        return {
            role: max(refined, key=lambda t: t.f1(examples, role)).rules[role] for role in branch.best.rules
        }


class DefaultMethod(Method):
    examples, opening_rounds = 8, 0
    reasons_aloud = from_scratch = False
    learns_checks = holds_out = uses_tools = writes_cautiously = True

    _SHARE_OF_ROLES = 1 / 3

    def accepts(self, branch: Branch, examples: Sequence[Mention]) -> bool:
        draft, best = branch.draft, branch.best
        return draft.f1(examples) >= best.f1(examples) and len(draft.failures) <= len(best.failures)

    def focus(self, branch: Branch, examples: Sequence[Mention], roles: list[str]) -> Focus:
        def wrong_in(targets: list[str]) -> list[int]:
            return [index for index in range(len(examples)) if branch.best.mistakes(examples, index, targets)]

        def urgency(role: str) -> tuple[int, float, int]:
            return branch.stalls.get(role, 0), branch.best.f1(examples, role), -len(wrong_in([role]))

        ranked = sorted((role for role in roles if wrong_in([role])), key=urgency)
        targets = ranked[: ceil(len(roles) * self._SHARE_OF_ROLES)]
        if self.settings.random_instance or not targets:
            return targets, self._random_example(branch, wrong_in(targets))
        return targets, [index for index in range(len(examples)) if not branch.best.readings[index].failure]

    def final_rules(self, branch: Branch, examples: Sequence[Mention]) -> dict[str, Rule]:
        """Only drafts that held their score were accepted, so the last accepted is the best."""
        return branch.best.rules


METHODS: dict[str, type[Method]] = {"default": DefaultMethod, "paper": PaperMethod}
