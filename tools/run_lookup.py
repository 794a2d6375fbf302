"""The chat agent's tools. Each words its own answer from the record, and none writes to it."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal

from langchain_core.tools import BaseTool, tool
from pydantic import BaseModel

from rolecall.core.errors import InputError
from rolecall.core.rules import rule_lines
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore, RuleVersion
from rolecall.memory.runs import RunLog
from rolecall.tools.explanation import explain
from rolecall.tools.explanation_text import in_words, provenance, quoted
from rolecall.tools.subjects import MOST_SCANNED, Found, Subjects

Level = Literal["semantics", "validity", "span"]

_EXPLAINED = 3
_LISTED = 12


class Proposal(BaseModel):
    type: str
    role: str
    level: Level
    before: str
    after: str


class Answer(BaseModel):
    text: str
    found: bool = True
    """False if the record has no answer."""
    documents: list[str] = []
    versions: list[int] = []
    """The documents and rule versions that the text cites."""
    proposal: Proposal | None = None
    tool: str = ""

    def __str__(self) -> str:
        return self.text


def lookup_tools(record: Record) -> list[BaseTool]:
    def answer(look_up: Callable[..., Answer], about: Sequence[str], *more: str) -> Answer:
        try:
            return look_up(record, Subjects.of(record, about), *more)
        except InputError as error:
            return Answer(text=f"{error}.", found=False)

    @tool
    def explain_why(about: list[str]) -> Answer:
        """The reason and evidence for a value, or for a role being empty."""
        return answer(_why, about)

    @tool
    def list_results(about: list[str]) -> Answer:
        """What was extracted from a document, or which documents have a value."""
        return answer(_results, about)

    @tool
    def show_rules(about: list[str]) -> Answer:
        """The current rules of a role or an event type."""
        return answer(_rules, about)

    @tool
    def round_changes(about: list[str]) -> Answer:
        """What changed in the rules in a round of learning."""
        return answer(lambda record, _: _changes(record, re.findall(r"\d+", " ".join(about))), [])

    @tool
    def role_scores(about: list[str]) -> Answer:
        """The roles' accuracy and F1 scores, from the weakest to the strongest."""
        return answer(_scores, about)

    @tool
    def run_costs() -> Answer:
        """The runs, with their models, calls, tokens and cost."""
        return _runs(record)

    @tool
    def propose_rule(about: list[str], level: Level, sentence: str) -> Answer:
        """Propose a new sentence for one role's rule, when the user tells you to change it."""
        return answer(_proposal, about, level, sentence)

    @tool
    def off_topic() -> Answer:
        """For any other question: general knowledge, opinions, forecasts, small talk."""
        known = "results and the reasons for them, rules and their changes, scores, and what runs cost"
        return Answer(text=f"The project's record has no answer to that. It holds {known}.", found=False)

    return [
        explain_why,
        list_results,
        show_rules,
        round_changes,
        role_scores,
        run_costs,
        propose_rule,
        off_topic,
    ]


def _why(record: Record, about: Subjects) -> Answer:
    if not (about.documents or about.words or about.roles):
        raise InputError("Name a value, or a document and a role")
    found, more = _first(record, about, _EXPLAINED)
    types, explanations = record.schema.types, []
    for document, index, event, values in found:
        roles = [a.role for a in values]
        if not about.words and event.type in types:
            roles += [role for role in types[event.type].roles if about.covers(event.type, role)]
        explanations += [
            why for role in dict.fromkeys(roles) for why in explain(record, document.id, role, index)
        ]
    if not explanations:
        raise InputError(
            f"No event in {', '.join(about.documents) or 'the results'} has the role {quoted(about.roles)}"
        )
    return Answer(
        text="\n\n".join([*(in_words(why, brief=True) for why in explanations), *more]),
        documents=list(dict.fromkeys(why.document for why in explanations)),
        versions=list(dict.fromkeys(why.rules[0].version for why in explanations if why.rules)),
    )


def _results(record: Record, about: Subjects) -> Answer:
    found, more = _first(record, about, _LISTED)
    lines = [
        f"{document.id}, event {index} ({event.type}): "
        + (
            "; ".join(
                f"{a.role} {quoted([a.text])}" for a in event.arguments if about.covers(event.type, a.role)
            )
            or "no such value"
        )
        for document, index, event, _ in found
    ]
    return Answer(text="\n".join(lines + more), documents=list(dict.fromkeys(f.document.id for f in found)))


def _first(record: Record, about: Subjects, count: int) -> tuple[list[Found], list[str]]:
    """The first matching events, and a line that says so if there are more."""
    found, candidates = list(islice(about.events(record), count + 1)), about.candidates(record)
    scope = ", ".join(about.documents) or (
        f"the first {MOST_SCANNED} documents with those words"
        if len(candidates) > MOST_SCANNED
        else "the results"
    )
    if not found and (mentioning := list(islice(about.mentions(record), _LISTED))):
        raise InputError(
            f"{quoted(about.words)} stands in the text of {', '.join(mentioning)}, "
            f"but is no such value in {scope}"
        )
    if not found and about.words:
        raise InputError(f"{quoted(about.words)} is not a document, a role, or a value extracted in {scope}")
    if not found:
        raise InputError(f"There is no such event in {scope}")
    more = f"There are more, in up to {len(candidates)} documents. Name a document or a value to narrow it."
    return found[:count], [more] if len(found) > count else []


def _rules_about(record: Record, about: Subjects) -> list[RuleVersion]:
    current = RuleStore(record).current()
    versions = [version for version in current if about.covers(version.type, version.role)]
    if not versions or (about.words and not (about.roles or about.types)):
        roles = ", ".join(sorted({version.role for version in current})) or "none"
        names = quoted(about.roles + about.types + about.words)
        raise InputError(f"There is no rule for {names}. The roles with rules are {roles}")
    return versions


def _rules(record: Record, about: Subjects) -> Answer:
    versions = _rules_about(record, about)
    return _about_versions(versions, lambda version: rule_lines(version.rule))


def _changes(record: Record, numbers: Sequence[str]) -> Answer:
    run, store = _latest_learning(record), RuleStore(record)
    scores = [score for score in run.scores() if not numbers or str(score.round) in numbers]
    if not scores:
        last = max((score.round for score in run.scores()), default=0)
        raise InputError(f"Run {run.run} had no round {', '.join(numbers)}. Its rounds are 0 to {last}")
    history = {version.version: version for version in store.history()}
    rounds = {score.round for score in scores}

    def differences(version: RuleVersion) -> list[str]:
        before = rule_lines(history[version.parent].rule) if version.parent else []
        after = rule_lines(version.rule)
        return [f"-{line}" for line in before if line not in after] + [
            f"+{line}" for line in after if line not in before
        ]

    changed = _about_versions(
        [v for v in history.values() if v.run == run.run and v.round in rounds], differences
    )
    figures = [f"Round {s.round}, {s.type or 'all types'}: F1 {s.f1:.1f}." for s in scores[-_LISTED:]]
    text = "\n".join([f"Run {run.run}.", *figures, changed.text or "No rule changed."])
    return changed.model_copy(update={"text": text})


def _about_versions(versions: Sequence[RuleVersion], body: Callable[[RuleVersion], list[str]]) -> Answer:
    lines = []
    for v in versions[:_LISTED]:
        state = " Locked." if v.rule.locked else "" if v.accepted else " Rejected."
        lines += [f"{v.type}/{v.role}: {provenance(v)}.{state}", *body(v)]
    lines += (
        [f"And {len(versions) - _LISTED} more, which `rules show` lists."] if len(versions) > _LISTED else []
    )
    return Answer(text="\n".join(lines), versions=[version.version for version in versions[:_LISTED]])


def _scores(record: Record, about: Subjects) -> Answer:
    run = _latest_learning(record)
    rows = [
        r
        for r in (run.report or {})["roles"]
        if r["after"] is not None and about.covers(r["type"], r["role"])
    ]
    if not rows:
        raise InputError(f"Run {run.run} has no score for {quoted(about.roles + about.types)}")
    rows.sort(key=lambda row: (row["after"], -row["labels"]))
    shown = rows if len(rows) <= _LISTED else rows[: _LISTED - 3] + rows[-3:]
    versions = {
        (v.type, v.role): v.version
        for v in RuleStore(record).history()
        if v.accepted and (v.run or 0) <= run.run and v.run
    }
    lines = [f"The LLM's F1 in run {run.run}, on the examples that it learned from. The weakest is first."]
    cited = []
    for row in shown:
        version = versions.get((row["type"], row["role"]))
        cited += [version] if version else []
        rule = f", with rule v{version}" if version else ""
        lines.append(f"{row['type']}/{row['role']}: {row['after']:.1f} on {row['labels']} labels{rule}")
    lines += [f"{len(rows) - len(shown)} roles before the last three are left out."] if shown != rows else []
    return Answer(text="\n".join(lines), versions=cited)


def _runs(record: Record) -> Answer:
    runs = [run for run in RunLog.all(record) if run.kind != "chat"]
    lines = [
        f"Run {r.id}, {r.kind} with {r.settings.get('llm') or 'no LLM'}, {r.status}. {r.usage}"
        for r in runs[:_LISTED]
    ]
    total = f"{len(runs)} runs used {sum(run.usage.tokens for run in runs):,} tokens. The latest is first."
    return Answer(text="\n".join([total, *lines]))


def _proposal(record: Record, about: Subjects, level: Level, sentence: str) -> Answer:
    version, *others = _rules_about(record, about)
    if others:
        names = ", ".join(f"{v.type}/{v.role}" for v in [version, *others][:_LISTED])
        raise InputError(f"Say which rule to change, by event type and role: {names}")
    name, before = f"{version.type}/{version.role}", getattr(version.rule, level)
    if version.rule.locked:
        raise InputError(f"{name} is locked. `rules lock --unlock` frees it")
    lines = [
        f"Proposed for the {level} rule of {name} (v{version.version}):",
        f"- {before or '(none)'}",
        f"+ {sentence}",
    ]
    return Answer(
        text="\n".join(lines),
        versions=[version.version],
        proposal=Proposal(type=version.type, role=version.role, level=level, before=before, after=sentence),
    )


def _latest_learning(record: Record) -> RunLog:
    logs = (RunLog(record, run.id) for run in RunLog.all(record) if run.kind == "optimize")
    if finished := next((log for log in logs if log.report), None):
        return finished
    raise InputError("No `optimize` run has finished in this project")
