"""What an optimize run reports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.calibration import Outcome, outcomes
from rolecall.core.documents import Mention
from rolecall.core.rules import Revision, Rule, apply_checks
from rolecall.core.scoring import Counts, Score
from rolecall.graph.optimize.examples import FEWEST_FOR_ESTIMATE
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.state import Branch
from rolecall.graph.training import MileReport
from rolecall.memory.calls import Usage


class Gain(BaseModel):
    """Arg-C with the run's first rules, and with what it learned."""

    events: int
    before: Score
    after: Score


class RoleReport(BaseModel):
    type: str
    role: str
    labels: int
    before: float | None
    """F1 on the examples, or None if the role had no label and no answer."""
    after: float | None
    first_rule: Rule
    rule: Rule


class OptimizeReport(BaseModel):
    run: int
    method: str
    llm: str
    roles: list[RoleReport]
    on_examples: Gain
    """On the examples that the rules were learned from, so it flatters them."""
    held_out: Gain | None
    """On examples that had shaped no rule yet, just before the last round."""
    no_estimate: str
    """Why there is no held-out score, if there is none."""
    checks_cross_validated: Gain | None
    """The final prose with its starting checks, and with checks learned from other examples."""
    went_back: bool
    """The LLM scored higher without this run's sentences, so only its checks were kept."""
    rejected: list[Revision]
    """Drafts that lowered the score."""
    problems: list[str]
    usage: Usage
    mile: MileReport | None = None
    repeated: bool = False
    """Nothing had changed since an earlier run, so this is that run's report."""


def report(branches: Sequence[Branch], job: Job) -> OptimizeReport:
    examples = [mention for branch in branches for mention in job.examples[branch.type].all]
    first = [c for b in branches for c in b.trials[0].counts(job.examples[b.type].all)]
    last = [c for b in branches for c in b.best.counts(job.examples[b.type].all)]
    no_estimate = _why_no_estimate(job)
    return OptimizeReport(
        run=job.log.run,
        method=job.method.settings.method,
        llm=job.reader.llm.name,
        roles=[
            _role(branch, role, job.examples[branch.type].all)
            for branch in branches
            for role in branch.best.rules
        ],
        on_examples=_gain(zip(examples, first, last, strict=True)),
        held_out=None if no_estimate else _held_out(branches, job, first),
        no_estimate=no_estimate,
        checks_cross_validated=_checks(branches, job),
        went_back=branches[0].went_back,
        rejected=[revision for branch in branches for revision in branch.history if not revision.accepted],
        problems=[problem for branch in branches for problem in branch.problems],
        usage=job.log.usage(),
    )


def unseen_outcomes(branches: Sequence[Branch], job: Job) -> list[Outcome]:
    """The LLM's values on the examples that had shaped no sentence when it gave them."""
    found = []
    for branch in branches:
        examples, trial = job.examples[branch.type], branch.before_last_round or branch.best
        for mention, reading in zip(examples.all, trial.readings, strict=True):
            if branch.went_back or mention in examples.held_out:
                found += outcomes(
                    mention.event.arguments, apply_checks(trial.rules, mention, reading.answers)[0]
                )
    return found


def _role(branch: Branch, role: str, examples: Sequence[Mention]) -> RoleReport:
    before, after = (scoring.total(trial.counts(examples, role)) for trial in (branch.trials[0], branch.best))
    return RoleReport(
        type=branch.type,
        role=role,
        labels=after.gold,
        before=round(before.f1, 2) if before != Counts() else None,
        after=round(after.f1, 2) if after != Counts() else None,
        first_rule=branch.trials[0].rules[role],
        rule=branch.best.rules[role],
    )


def _why_no_estimate(job: Job) -> str:
    if not job.method.holds_out:
        return "the paper's method holds no example out"
    if not any(examples.held_out for examples in job.examples.values()):
        return f"there are too few labels to hold out {FEWEST_FOR_ESTIMATE} events"
    if any(
        rule.prose and not rule.locked for name in job.examples for rule in job.starting_rules(name).values()
    ):
        return "the run began with the project's rules, which may have been learned from these labels"
    return ""


def _held_out(branches: Sequence[Branch], job: Job, first: Sequence[Counts]) -> Gain:
    unseen = {mention.key for branch in branches for mention in job.examples[branch.type].held_out}
    search, examples = job.check_search(branches, [b.before_last_round or b.best for b in branches])
    rows = zip(examples, first, search.cross_validated(), strict=True)
    return _gain(row for row in rows if row[0].key in unseen)


def _checks(branches: Sequence[Branch], job: Job) -> Gain | None:
    if not job.method.learns_checks:
        return None
    search, examples = job.check_search(branches, [branch.best for branch in branches])
    if len(examples) < FEWEST_FOR_ESTIMATE:
        return None
    unlearned = search.fit([])
    before = [search.counts(index, unlearned) for index in range(len(examples))]
    return _gain(zip(examples, before, search.cross_validated(), strict=True))


def _gain(rows: Iterable[tuple[Mention, Counts, Counts]]) -> Gain:
    before: dict[str, Counts] = defaultdict(Counts)
    after: dict[str, Counts] = defaultdict(Counts)
    events = 0
    for mention, first, last in rows:
        before[mention.document.id] += first
        after[mention.document.id] += last
        events += 1
    return Gain(
        events=events, before=scoring.score(list(before.values())), after=scoring.score(list(after.values()))
    )
