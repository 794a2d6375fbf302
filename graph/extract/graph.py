"""The extract graph: find the events, ask MILE, ask the LLM for what is left, then apply the checks."""

import time
from collections.abc import Callable
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from rolecall.graph.extract import nodes
from rolecall.graph.extract.job import Job
from rolecall.graph.extract.nodes import Counts, State
from rolecall.graph.extract.trace import Tally


def build() -> StateGraph[State, Job]:
    """It takes one chunk of documents. There is no checkpointer: results and calls are kept as they come."""
    graph = StateGraph(State, context_schema=Job)
    for step in (
        nodes.find_events,
        nodes.mile_extract,
        nodes.infer,
        nodes.enforce_checks,
        nodes.record_results,
    ):
        graph.add_node(step.__name__, _node(step))
    graph.add_conditional_edges(START, _first, ["find_events", "mile_extract", "infer", "enforce_checks"])
    graph.add_conditional_edges("find_events", _once_found, ["mile_extract", "infer", "enforce_checks"])
    graph.add_conditional_edges("mile_extract", _after_mile, ["infer", "enforce_checks"])
    graph.add_edge("infer", "enforce_checks")
    graph.add_edge("enforce_checks", "record_results")
    graph.add_edge("record_results", END)
    return graph


def _first(state: State, runtime: Runtime[Job]) -> str:
    return "find_events" if nodes.unsearched(state) else _once_found(state, runtime)


def _once_found(state: State, runtime: Runtime[Job]) -> str:
    has_work = runtime.context.plan.using != "llm" and state.events
    return "mile_extract" if has_work else _after_mile(state, runtime)


def _after_mile(state: State, runtime: Runtime[Job]) -> str:
    return "infer" if nodes.for_llm(state, runtime.context.plan) else "enforce_checks"


def _node(step: Callable[[State, Job], tuple[Counts, Counts]]) -> Any:
    def node(state: State, runtime: Runtime[Job]) -> State:
        started = time.monotonic()
        taken, given = step(state, runtime.context)
        runtime.context.on_step(Tally(step.__name__, taken, given, time.monotonic() - started))
        return state

    return node
