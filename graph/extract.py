"""The graph that fills in the arguments of given events."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel
from pydantic_core import to_json

from rolecall.agents.extractor import Extractor, Reading
from rolecall.agents.llm.client import Failure
from rolecall.core.checks import Change
from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.rules import RuleSet, apply_checks
from rolecall.core.schema import Schema
from rolecall.graph.progress import OnProgress, counter
from rolecall.memory.runs import RunLog, step_name


class Evidence(BaseModel):
    """How one event's arguments came about, for the run log."""

    reading: Reading
    changes: list[Change]
    rule_versions: dict[str, int]


@dataclass(frozen=True)
class Job:
    documents: Sequence[Document]
    schema: Schema
    rules: RuleSet
    rule_versions: dict[str, dict[str, int]]
    extractor: Extractor
    log: RunLog
    on_progress: OnProgress

    @property
    def events(self) -> list[Mention]:
        """The events that can be asked about."""
        return [mention for mention in mentions(self.documents) if mention.event.type in self.schema.types]


@dataclass
class State:
    """There is no checkpointer: the call cache is what lets a stopped run go on."""

    readings: dict[str, Reading]
    results: list[tuple[Document, list[Evidence]]]


def build(job: Job) -> StateGraph[State]:
    graph = StateGraph(State)
    for step in (infer, enforce_checks, record_results):
        graph.add_node(step.__name__, _node(step, job))
    graph.add_edge(START, "infer")
    graph.add_edge("infer", "enforce_checks")
    graph.add_edge("enforce_checks", "record_results")
    graph.add_edge("record_results", END)
    return graph


def extract(job: Job) -> list[Document]:
    return [document for document, _ in build(job).compile().invoke(State({}, []))["results"]]


def infer(state: State, job: Job) -> str:
    events = job.events
    tick = counter(job.on_progress, "extract", "asking the LLM", len(events))
    readings = job.extractor.read(events, job.rules, step_name("infer", None, None), tick)
    state.readings = {mention.key: reading for mention, reading in zip(events, readings, strict=True)}
    failed, rejected = sum(bool(r.failure) for r in readings), sum(len(r.rejected) for r in readings)
    return f"read {len(events)} events; {failed} failed; {rejected} answers were not in their document"


def enforce_checks(state: State, job: Job) -> str:
    state.results = [_result(document, state, job) for document in job.documents]
    return f"{sum(len(e.changes) for _, evidence in state.results for e in evidence)} changes"


def record_results(state: State, job: Job) -> str:
    job.log.add_results((document, to_json(evidence).decode()) for document, evidence in state.results)
    return f"{len(state.results)} documents"


def _result(document: Document, state: State, job: Job) -> tuple[Document, list[Evidence]]:
    events, evidence = [], []
    for mention in mentions([document]):
        kind = mention.event.type
        unknown = Reading(failure=Failure(f"the event type {kind!r} is not in the schema"))
        reading = state.readings.get(mention.key, unknown)
        arguments, changes = apply_checks(job.rules.get(kind, {}), mention, reading.answers)
        events.append(mention.event.model_copy(update={"arguments": arguments}))
        evidence.append(
            Evidence(reading=reading, changes=changes, rule_versions=job.rule_versions.get(kind, {}))
        )
    errors = [f"event {n}: {e.reading.failure.reason}" for n, e in enumerate(evidence) if e.reading.failure]
    outcome = {"events": events, "status": "failed" if errors else "ok", "error": "; ".join(errors) or None}
    return document.model_copy(update=outcome), evidence


def _node(step: Callable[[State, Job], str], job: Job) -> Any:
    def node(state: State) -> State:
        started = time.monotonic()
        summary = step(state, job)
        job.log.add_step(step.__name__, None, None, summary, "{}", time.monotonic() - started)
        return state

    return node
