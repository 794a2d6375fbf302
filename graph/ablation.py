"""A rule that was in the prompt is not proven to be the cause, so this leaves each part of it out."""

import time
from collections.abc import Sequence
from typing import NamedTuple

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
from rolecall.tools.explanation import (
    Explanation,
    RuleTest,
    demonstrations_of,
    original,
    schema_of,
    stored_result,
)


class _Reader(NamedTuple):
    as_it_was: Extractor
    without_demonstrations: Extractor


def add_tests(record: Record, explanations: Sequence[Explanation], llm: Llm | None) -> None:
    """The explanations are of one document's result."""
    stored = stored_result(record, explanations[0].document, explanations[0].run)
    extracted = RunLog(record, stored.run)
    name = fingerprint("why", [(e.run, e.document, e.event, e.role) for e in explanations])
    with open_session(
        record, RunLog.begin(record, "why", name, {"llm": llm and llm.name}), Budget()
    ) as session:
        reader = None
        if llm:
            client = session.client(
                llm.model_copy(update={"window": extracted.settings.get("window", llm.window)})
            )
            schema, labelled = schema_of(record, extracted), demonstrations_of(record, extracted)
            reasoning = extracted.settings.get("method", record.setting("method")) == "paper"
            reader = _Reader(
                *(Extractor(client, schema, shown, reasoning=reasoning) for shown in (labelled, {}))
            )
        for why in explanations:
            started, step = time.monotonic(), step_name("test_rules", why.type, why.event)
            why.tests = _tests(record, stored, why, reader, step)
            detail = to_json(
                {"input": {"document": why.document, "role": why.role}, "output": {"tests": why.tests}}
            )
            summary = f"{sum(test.changed for test in why.tests)} of {len(why.tests)} parts matter"
            session.log.add_step(
                "test_rules", why.type, why.event, summary, detail.decode(), time.monotonic() - started
            )


def _tests(
    record: Record, stored: StoredResult, why: Explanation, reader: _Reader | None, step: str
) -> list[RuleTest]:
    index = original(record, stored, why.event)
    if index is None:
        return []
    mention, evidence = Mention(stored.document, index), stored.evidence[index]
    rule = why.rules[0].rule if why.rules else Rule()
    if evidence.llm:
        answers = evidence.llm.answers
    else:
        answers = evidence.mile.arguments if evidence.mile else []
        rule = Rule(checks=tuple(change.check for change in why.changes if change.check in rule.checks))

    def values(checks: Sequence[str], answered: Sequence[Argument]) -> list[str]:
        return [value.text for value in enforce(checks, why.role, mention, answered)[0]]

    results = {
        f"the check {check}": values([other for other in rule.checks if other != check], answers)
        for check in rule.checks
    }
    if reader and evidence.llm:
        reread = _reread(record, mention, evidence, why, reader, step)
        results = {part: values(rule.checks, again) for part, again in reread.items()} | results
    before = sorted(values(rule.checks, answers))
    return [
        RuleTest(without=part, values=now, changed=sorted(now) != before) for part, now in results.items()
    ]


def _reread(
    record: Record, mention: Mention, evidence: Evidence, why: Explanation, reader: _Reader, step: str
) -> dict[str, list[Argument]]:
    store, kind = RuleStore(record), mention.event.type
    rules = {name: store.lineage(version)[0].rule for name, version in evidence.rule_versions.items()}
    rule = rules.get(why.role, Rule())
    levels = list(rule.prose)
    parts = {f"the {level} rule": (reader.as_it_was, [level]) for level in levels}
    if len(levels) > 1:
        parts["any sentence"] = reader.as_it_was, levels
    if why.demonstrations:
        parts["the labelled events"] = reader.without_demonstrations, []
    hints = {mention.key: evidence.mile} if evidence.mile else None
    answers, waiting = {}, None
    for part, (extractor, left_out) in parts.items():
        without = rules | {why.role: rule.changed(**dict.fromkeys(left_out, ""))}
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
