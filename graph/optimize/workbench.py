"""What the rule writer's tools do, in one round of one branch."""

from collections.abc import Mapping, Sequence
from itertools import chain

from rolecall.agents.llm.messages import BadReply
from rolecall.agents.writer_prompts import show_mistakes, show_recalled
from rolecall.core import scoring
from rolecall.core.documents import Argument
from rolecall.core.schema import fold
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.state import Branch, Trial
from rolecall.tools.explanation_text import quoted
from rolecall.tools.rule_recall import recall
from rolecall.tools.rule_writing import UNCHANGED

_LEAST_PROBABILITY = 0.05


class Workbench:
    def __init__(self, branch: Branch, job: Job, step: str) -> None:
        self._branch, self._job, self._step = branch, job, step
        self._examples = job.visible(branch)
        self._trials = [branch.best]
        self._submitted: Trial | None = None
        self.roles = list(branch.best.rules)
        self.has_mile = bool(job.adviser and job.adviser.training)

    @property
    def drafts(self) -> int:
        return len(self._trials) - 1

    @property
    def chosen(self) -> Trial:
        """What was submitted, or else the best that was tried."""
        return self._submitted or max(reversed(self._trials), key=lambda trial: trial.f1(self._examples))

    def similar_rules(self) -> str:
        branch = self._branch
        found = recall(self._job.index, [(branch.type, role) for role in branch.targets])
        # The run's own rules reach the index only when it ends.
        pooled = [r for r in branch.namesakes if fold(r.role) in map(fold, branch.targets)]
        similar = {(r.type, r.role): r for r in [*chain(*found), *pooled] if r.rule.prose}
        return show_recalled(list(similar.values())) or "No similar rule has been learned yet."

    def errors(self, role: str) -> str:
        trial, radius = self._trials[-1], self._job.reader.llm.radius
        found = [(m, trial.mistakes(self._examples, i, [role])) for i, m in enumerate(self._examples)]
        shown = (show_mistakes(mention, [role], mistakes, radius) for mention, mistakes in found if mistakes)
        return "\n\n".join(shown) or f"{role} has no errors."

    def mile_answers(self) -> str:
        assert self._job.adviser
        predictions, unseen = self._job.adviser.answers(self._examples)
        lines = ["MILE had not seen these labels." if unseen else "MILE has seen these labels."]
        for number, (mention, prediction) in enumerate(zip(self._examples, predictions, strict=True), 1):
            for role in self._branch.targets:
                guesses = _with_probabilities(
                    scoring.of_role(prediction.arguments + prediction.alternatives, role)
                )
                labels = quoted(a.text for a in scoring.of_role(mention.event.arguments, role))
                lines.append(f"Text {number}, {role}: MILE says {guesses}; the label is {labels}.")
        return "\n".join(lines)

    def attempt(self, rules: Mapping[str, Mapping[str, str]]) -> str:
        branch, examples = self._branch, self._examples
        try:
            written = self._job.rule_writer(branch.type).cleaned(dict(rules), branch.targets)
        except BadReply as error:
            return f"The draft was not tried: {error}."
        trial = Trial(round=branch.round, rules=branch.best.rules).rewritten(written)
        if any(trial.rules == earlier.rules for earlier in self._trials):
            return UNCHANGED
        self._job.read(branch, trial, examples, self._step)
        self._trials.append(trial)
        roles = ", ".join(
            f"{role} {branch.best.f1(examples, role):.0f} to {trial.f1(examples, role):.0f}"
            for role in branch.targets
        )
        before, after = branch.best.f1(examples), trial.f1(examples)
        return f"Draft {self.drafts} takes F1 from {before:.0f} to {after:.0f} ({roles})."

    def submit(self, draft: int | None) -> str:
        self._submitted = self._trials[draft or 0]
        return f"Submitted draft {draft}." if draft else "The rules stay as they are."


def _with_probabilities(candidates: Sequence[Argument]) -> str:
    likely = (a for a in candidates if (a.confidence or 0) >= _LEAST_PROBABILITY)
    return ", ".join(f"{quoted([a.text])} ({a.confidence:.0%})" for a in likely) or "nothing"
