"""The extract graph: MILE first, the LLM for what is left, then the checks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.graph import END, START, StateGraph

from rolecall.agents.extractor import Extractor
from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.evidence import Evidence, Failure, Prediction, Reading
from rolecall.core.rules import RuleSet, apply_checks
from rolecall.core.schema import Schema
from rolecall.graph.progress import OnProgress, Update, counter
from rolecall.graph.strategy import Strategy, System
from rolecall.memory.results import ResultStore
from rolecall.memory.runs import RunLog, step_name

_DOCUMENTS_AT_ONCE = 512


@dataclass(frozen=True)
class Job:
    documents: Sequence[Document]
    using: System
    strategy: Strategy
    schema: Schema
    rules: RuleSet
    rule_versions: dict[str, dict[str, int]]
    extractor: Extractor | None
    mile: BaseTool | None
    results: ResultStore
    log: RunLog
    on_progress: OnProgress


@dataclass
class State:
    """By event key. There is no checkpointer: the call cache is what lets a stopped run go on."""

    predictions: dict[str, Prediction] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    results: list[tuple[Document, list[Evidence]]] = field(default_factory=list)


def build(job: Job) -> StateGraph[State]:
    graph = StateGraph(State)
    for step in (mile_extract, infer, enforce_checks, record_results):
        graph.add_node(step.__name__, _node(step, job))
    graph.add_conditional_edges(START, lambda _: job.mile is not None, {True: "mile_extract", False: "infer"})
    graph.add_conditional_edges(
        "mile_extract", lambda state: bool(_for_llm(state, job)), {True: "infer", False: "enforce_checks"}
    )
    graph.add_edge("infer", "enforce_checks")
    graph.add_edge("enforce_checks", "record_results")
    graph.add_edge("record_results", END)
    return graph


def mile_extract(state: State, job: Job) -> str:
    assert job.mile
    for start in range(0, len(job.documents), _DOCUMENTS_AT_ONCE):
        job.on_progress(Update("extract", "asking MILE", start, len(job.documents)))
        state.predictions |= job.mile.invoke({"documents": job.documents[start : start + _DOCUMENTS_AT_ONCE]})
    return f"read {len(state.predictions)} events"


def infer(state: State, job: Job) -> str:
    assert job.extractor
    events = _for_llm(state, job)
    hints = {m.key: state.predictions[m.key] for m in events if _mile_knows(m, state, job)}
    tick = counter(job.on_progress, "extract", "asking the LLM", len(events))
    readings = job.extractor.read(events, job.rules, step_name("infer", None, None), tick, hints)
    state.readings = {mention.key: reading for mention, reading in zip(events, readings, strict=True)}
    failed, rejected = sum(bool(r.failure) for r in readings), sum(len(r.rejected) for r in readings)
    return f"read {len(events)} events; {failed} failed; {rejected} answers were not in their document"


def enforce_checks(state: State, job: Job) -> str:
    mile_rules = job.strategy.rules_for_mile(job.rules)
    state.results = [_result(document, state, job, mile_rules) for document in job.documents]
    return f"{sum(len(e.changes) for _, evidence in state.results for e in evidence)} changes"


def record_results(state: State, job: Job) -> str:
    job.results.add(job.log.run, state.results)
    return f"{len(state.results)} documents"


def _mile_knows(mention: Mention, state: State, job: Job) -> bool:
    return mention.key in state.predictions and mention.event.type in job.strategy.types


def _for_llm(state: State, job: Job) -> list[Mention]:
    def is_settled(mention: Mention) -> bool:
        return _mile_knows(mention, state, job) and (
            job.using == "mile" or state.predictions[mention.key].certainty >= job.strategy.certainty
        )

    events = mentions(job.documents) if job.extractor else []
    return [m for m in events if m.event.type in job.schema.types and not is_settled(m)]


def _result(
    document: Document, state: State, job: Job, mile_rules: RuleSet
) -> tuple[Document, list[Evidence]]:
    events, evidence, errors = [], [], []
    for mention in mentions([document]):
        kind = mention.event.type
        reading, prediction = state.readings.get(mention.key), state.predictions.get(mention.key)
        if prediction and not reading:
            arguments, changes = apply_checks(mile_rules.get(kind, {}), mention, prediction.arguments)
        else:
            knower = "the schema" if job.extractor else "MILE's schema"
            answered = reading or Reading(failure=Failure(f"the event type {kind!r} is not in {knower}"))
            arguments, changes = apply_checks(job.rules.get(kind, {}), mention, answered.answers)
            errors += [f"event {mention.index}: {answered.failure.reason}"] if answered.failure else []
        arguments = job.strategy.calibrated(arguments)
        events.append(mention.event.model_copy(update={"arguments": arguments}))
        versions = job.rule_versions.get(kind, {})
        evidence.append(Evidence(llm=reading, mile=prediction, changes=changes, rule_versions=versions))
    outcome = {"events": events, "status": "failed" if errors else "ok", "error": "; ".join(errors) or None}
    return document.model_copy(update=outcome), evidence


def _node(step: Callable[[State, Job], str], job: Job) -> Any:
    def node(state: State) -> State:
        started = time.monotonic()
        summary = step(state, job)
        job.log.add_step(step.__name__, None, None, summary, "{}", time.monotonic() - started)
        return state

    return node
