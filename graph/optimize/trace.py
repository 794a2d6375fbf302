"""What the trace keeps of each step's input and output."""

from collections.abc import Mapping, Sequence
from typing import Any

from rolecall.core import scoring
from rolecall.core.rules import Rule
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.state import Branch, Trial


def inputs(node: str, branch: Branch, job: Job) -> dict[str, Any]:
    match node:
        case "seed_rules":
            recalled = [f"{revision.type}/{revision.role}" for revision in branch.recalled]
            return {"roles": list(job.schema.types[branch.type].roles), "recalled": recalled}
        case "infer":
            return {"rules": _rules(branch.draft.rules)}
        case "score":
            return {"examples": [mention.key for mention in job.visible(branch)]}
        case "draft_feedback":
            return {"roles": branch.targets}
        case "refine_rules":
            return {"rules": _rules(branch.best.rules, branch.targets), "feedback": branch.feedback}
    return {"scores": _by_role(branch.best, branch, job)}


def outputs(node: str, branch: Branch, job: Job) -> dict[str, Any]:
    match node:
        case "seed_rules" | "refine_rules":
            return {"rules": _rules(branch.draft.rules, branch.targets)}
        case "infer":
            readings = zip(job.examples[branch.type].all, branch.draft.readings, strict=True)
            return {
                mention.key: r.failure.reason if r.failure else [f"{a.role}: {a.text}" for a in r.answers]
                for mention, r in readings
            }
        case "score":
            return {
                "f1": round(branch.draft.f1(job.visible(branch)), 2),
                "accepted": branch.best is branch.draft,
                "scores": _by_role(branch.draft, branch, job),
            }
        case "select_worst":
            return {"roles": branch.targets, "examples": [job.visible(branch)[i].key for i in branch.shown]}
        case "draft_feedback":
            return {"feedback": branch.feedback}
    return {"rules": _rules(branch.best.rules)}


def joint_outputs(node: str, branches: Sequence[Branch], job: Job) -> dict[str, Any]:
    match node:
        case "recall_rules":
            return {b.type: [f"{r.type}/{r.role}" for r in b.recalled] for b in branches}
        case "pool_checks":
            counts = scoring.total(c for b in branches for c in b.best.counts(job.visible(b)))
            checks = {
                f"{b.type}/{role}": r.checks for b in branches for role, r in b.best.rules.items() if r.checks
            }
            return {"f1": round(counts.f1, 2), "checks": checks}
    training = job.adviser and job.adviser.training
    return training.model_dump(include={"events", "seconds", "estimate"}) if training else {}


def _rules(rules: Mapping[str, Rule], roles: Sequence[str] | None = None) -> dict[str, Any]:
    return {
        role: rules[role].model_dump(exclude_defaults=True) for role in (rules if roles is None else roles)
    }


def _by_role(trial: Trial, branch: Branch, job: Job) -> dict[str, float]:
    return {role: round(trial.f1(job.visible(branch), role), 1) for role in trial.rules}
