"""A rule that was in the prompt is not proven to be the cause, so this leaves each part of it out."""

import time
from collections.abc import Sequence

from pydantic_core import to_json

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.checks import enforce
from rolecall.core.documents import Argument, Mention
from rolecall.core.errors import RolecallError, WaitingForBatch
from rolecall.core.evidence import Evidence
from rolecall.core.fingerprint import fingerprint
from rolecall.core.rules import Rule
from rolecall.graph.session import open_session
from rolecall.memory.record import Record
from rolecall.memory.results import StoredResult
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog, step_name
from rolecall.tools.explanation import Explanation, RuleTest, original, schema_of, stored_result


def add_tests(record: Record, explanations: Sequence[Explanation], llm: Llm | None) -> None:
    """The explanations are of one document's result."""
    stored = stored_result(record, explanations[0].document, explanations[0].run)
    extracted = RunLog(record, stored.run)
    name = fingerprint("why", [(e.run, e.document, e.event, e.role) for e in explanations])
    with open_session(
        record, RunLog.begin(record, "why", name, {"llm": llm and llm.name}), Budget()
    ) as session:
        extractor = None
        if llm:
            as_it_was = llm.model_copy(update={"window": extracted.settings.get("window", llm.window)})
            reasoning = extracted.settings.get("method", record.setting("method")) == "paper"
            extractor = Extractor(
                session.client(as_it_was), schema_of(record, extracted), reasoning=reasoning
            )
        for why in explanations:
            started, step = time.monotonic(), step_name("test_rules", why.type, why.event)
            why.tests = _tests(record, stored, why, extractor, step)
            detail = to_json(
                {"input": {"document": why.document, "role": why.role}, "output": {"tests": why.tests}}
            )
            summary = f"{sum(test.changed for test in why.tests)} of {len(why.tests)} parts matter"
            session.log.add_step(
                "test_rules", why.type, why.event, summary, detail.decode(), time.monotonic() - started
            )


def _tests(
    record: Record, stored: StoredResult, why: Explanation, extractor: Extractor | None, step: str
) -> list[RuleTest]:
    index = original(record, stored, why.event)
    if index is None or not why.rules:
        return []
    mention, evidence, rule = Mention(stored.document, index), stored.evidence[index], why.rules[0].rule
    if evidence.llm:
        answers = evidence.llm.answers
    else:
        answers = evidence.mile.arguments if evidence.mile else []
        rule = Rule(checks=tuple(change.check for change in why.changes))

    def values(checks: Sequence[str], answered: Sequence[Argument]) -> list[str]:
        return [value.text for value in enforce(checks, why.role, mention, answered)[0]]

    results = {
        f"the check {check}": values([other for other in rule.checks if other != check], answers)
        for check in rule.checks
    }
    if extractor and rule.prose:
        reread = _reread(record, mention, evidence, why.role, extractor, step)
        results = {part: values(rule.checks, again) for part, again in reread.items()} | results
    before = sorted(values(rule.checks, answers))
    return [
        RuleTest(without=part, values=now, changed=sorted(now) != before) for part, now in results.items()
    ]


def _reread(
    record: Record, mention: Mention, evidence: Evidence, role: str, extractor: Extractor, step: str
) -> dict[str, list[Argument]]:
    store, kind = RuleStore(record), mention.event.type
    rules = {name: store.lineage(version)[0].rule for name, version in evidence.rule_versions.items()}
    levels = list(rules[role].prose)
    parts = {f"the {level} rule": [level] for level in levels} | (
        {"any sentence": levels} if levels[1:] else {}
    )
    hints = {mention.key: evidence.mile} if evidence.mile else None
    answers, waiting = {}, None
    for part, left_out in parts.items():
        without = rules | {role: rules[role].changed(**dict.fromkeys(left_out, ""))}
        try:
            [reading] = extractor.read([mention], {kind: without}, step, lambda: None, hints)
        except WaitingForBatch as error:
            waiting = error  # The other parts join the same batch.
            continue
        if reading.failure:
            raise RolecallError(f"Without {part}, the LLM failed: {reading.failure.reason}")
        answers[part] = reading.answers
    if waiting:
        raise waiting
    return answers
