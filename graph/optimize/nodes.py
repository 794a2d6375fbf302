"""The optimize graph's steps. Each changes the branches it is given, and says what it did."""

from collections import defaultdict
from collections.abc import Sequence

from rolecall.agents.rule_writer import Draft
from rolecall.agents.writer_prompts import show_labels, show_mistakes
from rolecall.core import scoring
from rolecall.core.errors import RunFailed
from rolecall.core.evidence import Failure
from rolecall.core.rules import Revision, Rule
from rolecall.core.schema import fold
from rolecall.graph.optimize.job import Job, stop_if_transient
from rolecall.graph.optimize.state import Branch, Trial
from rolecall.graph.optimize.workbench import Workbench
from rolecall.graph.validation import CLEAR_WIN
from rolecall.tools.rule_recall import NEAREST, recall
from rolecall.tools.rule_writing import UNCHANGED


def recall_rules(branches: Sequence[Branch], job: Job) -> str:
    """Runs before the branches part, so that all recall from the same memory."""
    new = [
        (b, role) for b in branches for role, rule in job.starting_rules(b.type).items() if _is_blank(rule)
    ]
    if job.method.from_scratch or not new:
        return ""
    found = recall(job.index, [(branch.type, role) for branch, role in new])
    if not (job.stored_rules or any(found)):
        return ""
    for (branch, _), recalled in zip(new, found, strict=True):
        branch.recalled += [revision for revision in recalled if revision not in branch.recalled]
    names = sorted(
        {f"{revision.type}/{revision.role}" for branch in branches for revision in branch.recalled}
    )
    return f"recalled {', '.join(names) or 'nothing similar'}"


def seed_rules(branch: Branch, job: Job, step: str) -> str:
    rules = job.starting_rules(branch.type)
    branch.targets = [role for role, rule in rules.items() if _is_blank(rule)]
    branch.draft = Trial(rules=rules)
    if not branch.targets:
        return "kept the project's rules"
    examples = [] if job.method.from_scratch else job.visible(branch)
    branch.shown = list(range(len(examples)))
    shown = "\n\n".join(show_labels(mention, list(rules), job.reader.llm.radius) for mention in examples)
    for role in branch.targets:
        namesakes = (r.rule.checks for r in branch.recalled if fold(r.role) == fold(role))
        branch.draft.rules[role] = rules[role].changed(checks=rules[role].checks or next(namesakes, ()))
    return _take(branch, job.rule_writer(branch.type).seed(branch.targets, shown, branch.recalled, step))


def infer(branch: Branch, job: Job, step: str) -> str:
    if branch.round and branch.draft.rules == branch.best.rules:
        branch.draft.readings = branch.best.readings
        return "the rules did not change"
    job.read(branch, branch.draft, job.examples[branch.type].all, step)
    if not branch.trials and job.compares_with_start:
        branch.start = Trial(rules=job.starting_rules(branch.type))
        job.read(branch, branch.start, job.examples[branch.type].all, step)
    failed = len(branch.draft.failures)
    return f"read {len(branch.draft.readings)} examples" + (f", of which {failed} failed" if failed else "")


def score(branch: Branch, job: Job, step: str) -> str:
    examples, draft, best = job.visible(branch), branch.draft, branch.best
    accepted = branch.round == 0 or job.method.accepts(branch, examples)
    previous = best.rules or job.stored_rules.get(branch.type, {})
    for role in branch.targets:
        f1 = draft.f1(examples, role)
        if branch.round and not (accepted and f1 > best.f1(examples, role)):
            branch.stalls[role] = branch.stalls.get(role, 0) + 1
        if draft.rules[role] != previous.get(role, Rule()):
            revision = Revision(
                type=branch.type,
                role=role,
                rule=draft.rules[role],
                origin="refine" if branch.round else "seed",
                round=branch.round,
                feedback=branch.feedback,
                examples=[examples[index].key for index in branch.shown],
                score=round(f1, 2),
                model=job.writer.llm.name,
                accepted=accepted,
            )
            branch.history.append(revision)
    branch.trials.append(draft)
    branch.best = draft if accepted else best
    summary = f"F1 {draft.f1(examples):.1f}"
    if branch.round and draft.rules != best.rules:
        summary += f" against {best.f1(examples):.1f}: {'accepted' if accepted else 'rejected'}"
    return summary


def pool_checks(branches: Sequence[Branch], job: Job) -> str:
    """Where the branches meet after each round, to learn checks from all their answers."""
    trials = [branch.best for branch in branches]
    if any(t.failures for t in trials) and all(len(t.failures) == len(t.readings) for t in trials):
        raise RunFailed(f"The LLM answered no example: {trials[0].failures[0]}")
    if not job.method.learns_checks:
        return ""
    rounds_left = job.method.last_round - branches[0].round
    comparison = "" if rounds_left else _go_back_if_worse(branches, job)
    search, examples = job.check_search(branches, [branch.best for branch in branches])
    unseen = {mention.key for b in branches for mention in job.examples[b.type].held_out if rounds_left}
    visible = [index for index, mention in enumerate(examples) if mention.key not in unseen]
    plan = search.fit(visible)
    for branch in branches:
        branch.best = branch.best.with_checks({role: plan[branch.type, role] for role in branch.best.rules})
        if rounds_left or not branch.round:
            branch.before_last_round = branch.best
    _share_rules(branches)
    in_use = sorted({check for checks in plan.values() for check in checks})
    f1 = scoring.total(search.counts(index, plan) for index in visible).f1
    return f"F1 {f1:.1f} over all types, with {', '.join(in_use) or 'no checks'}{comparison}"


def train_mile(branches: Sequence[Branch], job: Job) -> str:
    """Once, after the first round has shown that the LLM answers."""
    if branches[0].round or not job.adviser:
        return ""
    for client in (job.reader, job.writer):
        client.unload()
    training = job.adviser.training
    return f"MILE trained on {training.events} events" if training else f"failed: {job.adviser.problem}"


def select_worst(branch: Branch, job: Job, step: str) -> str:
    branch.round += 1
    examples = job.visible(branch)
    free = [role for role, rule in branch.best.rules.items() if not rule.locked]
    branch.targets, branch.shown = job.method.focus(branch, examples, free)
    roles = ", ".join(f"{role} (F1 {branch.best.f1(examples, role):.1f})" for role in branch.targets)
    return f"{roles} in {', '.join(examples[i].key for i in branch.shown)}" if roles else "nothing to improve"


def draft_feedback(branch: Branch, job: Job, step: str) -> str:
    examples = job.visible(branch)
    found = [
        (examples[index], branch.best.mistakes(examples, index, branch.targets)) for index in branch.shown
    ]
    branch.feedback = "\n\n".join(
        show_mistakes(m, branch.targets, mistakes, job.reader.llm.radius) for m, mistakes in found
    )
    return f"{sum(len(mistakes) for _, mistakes in found)} mistakes"


def refine_rules(branch: Branch, job: Job, step: str) -> str:
    branch.draft = Trial(round=branch.round, rules=branch.best.rules)
    if not branch.feedback:
        return "no mistake to learn from"
    if branch.writer_echoed:
        return "kept the rules, since the writer repeats itself"
    writer, task = job.rule_writer(branch.type), (branch.best.rules, branch.targets, branch.feedback, step)
    if not job.method.uses_tools:
        return _take(branch, writer.refine(*task))
    bench = Workbench(branch, job, step)
    branch.tool_calls, failure = writer.work(bench, *task)
    stop_if_transient(failure)
    if failure and not bench.drafts:
        return _take(branch, failure)
    branch.writer_echoed = any(call.result == UNCHANGED for call in branch.tool_calls)
    branch.draft.rules = bench.chosen.rules
    changed = [role for role, rule in branch.draft.rules.items() if rule != branch.best.rules[role]]
    outcome = f"wrote rules for {', '.join(changed)}" if changed else "kept the rules"
    return f"{outcome}, with {', '.join(call.tool for call in branch.tool_calls)}"


def select_best(branch: Branch, job: Job, step: str) -> str:
    examples = job.examples[branch.type].all
    rules = job.method.final_rules(branch, examples)
    if rules != branch.best.rules:
        # Roles that come from different rounds have not been tried together yet.
        branch.draft = Trial(round=branch.round, rules=rules)
        infer(branch, job, step)
        branch.best = branch.draft
    latest = job.stored_rules.get(branch.type, {}) | {r.role: r.rule for r in branch.history if r.accepted}
    for role, rule in rules.items():
        if rule != (last := latest.get(role, Rule())):
            revision = Revision(
                type=branch.type,
                role=role,
                rule=rule,
                origin="checks" if rule.prose == last.prose else "best",
                round=branch.round,
                score=round(branch.best.f1(examples, role), 2),
                model=job.reader.llm.name,
            )
            branch.history.append(revision)
    branch.problems += [
        f"{m.key}: {r.failure.reason}"
        for m, r in zip(examples, branch.best.readings, strict=True)
        if r.failure
    ]
    return f"F1 {branch.trials[0].f1(examples):.1f} at first, {branch.best.f1(examples):.1f} now"


def _share_rules(branches: Sequence[Branch]) -> None:
    by_role = defaultdict(list)
    for branch in branches:
        for role, rule in branch.best.rules.items():
            by_role[fold(role)].append(Revision(type=branch.type, role=role, rule=rule, origin="seed"))
    for branch in branches:
        others = ([r for r in by_role[fold(role)] if r.type != branch.type] for role in branch.best.rules)
        branch.namesakes = [revision for revisions in others for revision in revisions[:NEAREST]]


def _go_back_if_worse(branches: Sequence[Branch], job: Job) -> str:
    """The first rules are a change too. Each side gets its own checks, cross-validated."""
    starts = [branch.start for branch in branches if branch.start]
    if not starts:
        return ""
    start, learned = (
        scoring.total(job.check_search(branches, trials)[0].cross_validated()).f1
        for trials in (starts, [branch.best for branch in branches])
    )
    if start > learned or _lose_on_unseen(branches, starts, job):
        for branch, trial in zip(branches, starts, strict=True):
            branch.best = branch.before_last_round = trial
            branch.went_back = True
    return f"; the run's sentences score {learned:.1f}, and {start:.1f} without them"


def _lose_on_unseen(branches: Sequence[Branch], starts: Sequence[Trial], job: Job) -> bool:
    """Sentences flatter the examples that they came from, so a clear loss on the others outweighs those."""
    unseen = {mention.key for branch in branches for mention in job.examples[branch.type].held_out}
    samples = []
    for trials in (
        (starts, [branch.before_last_round or branch.best for branch in branches]) if unseen else ()
    ):
        search, examples = job.check_search(branches, trials)
        counts = zip(examples, search.cross_validated(), strict=True)
        samples.append(scoring.resampled_f1([count for mention, count in counts if mention.key in unseen]))
    return bool(samples) and (samples[0] > samples[1]).mean() >= CLEAR_WIN


def _is_blank(rule: Rule) -> bool:
    return not rule.prose and not rule.locked


def _take(branch: Branch, written: Draft | Failure) -> str:
    if isinstance(written, Failure):
        stop_if_transient(written)
        branch.problems.append(
            f"{branch.type}, round {branch.round}: no rules were written: {written.reason}"
        )
        return f"failed: {written.reason}"
    branch.draft = branch.draft.rewritten(written)
    return f"wrote rules for {', '.join(written)}"
