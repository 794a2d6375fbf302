"""The optimize graph's wiring: one branch per event type, meeting after every round."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, Send, interrupt
from pydantic_core import to_json

from rolecall.core.errors import WaitingForBatch
from rolecall.graph.optimize import nodes
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.state import Branch, State, load, store
from rolecall.graph.optimize.trace import inputs, joint_outputs, outputs
from rolecall.graph.progress import Update
from rolecall.memory.runs import step_name

STEPS_A_ROUND = 7


def build() -> StateGraph[State, Job]:
    graph = StateGraph(State, context_schema=Job)

    def each_type(step: Callable[[Branch, Job, str], str], *, then: str) -> None:
        graph.add_node(step.__name__, _branch_node(step, then), destinations=(then,))

    def all_types(step: Callable[[Sequence[Branch], Job], str]) -> None:
        graph.add_node(step.__name__, _joint_node(step))

    def part(after: str, then: Callable[[Branch], str], of: list[str]) -> None:
        graph.add_conditional_edges(after, lambda s: [Send(then(b), store([b])) for b in load(s)], of)

    def next_round(branch: Branch) -> str:
        return "select_worst" if branch.round < get_runtime(Job).context.method.last_round else "select_best"

    graph.add_edge(START, "recall_rules")
    all_types(nodes.recall_rules)
    part("recall_rules", lambda _: "seed_rules", of=["seed_rules"])
    each_type(nodes.seed_rules, then="infer")
    each_type(nodes.infer, then="score")
    each_type(nodes.score, then="pool_checks")
    all_types(nodes.pool_checks)
    graph.add_edge("pool_checks", "train_mile")
    all_types(nodes.train_mile)
    part("train_mile", next_round, of=["select_worst", "select_best"])
    each_type(nodes.select_worst, then="draft_feedback")
    each_type(nodes.draft_feedback, then="refine_rules")
    each_type(nodes.refine_rules, then="infer")
    each_type(nodes.select_best, then=END)
    return graph


def _branch_node(step: Callable[[Branch, Job, str], str], then: str) -> Any:
    name = step.__name__

    def node(state: State, runtime: Runtime[Job]) -> Command[str]:
        [branch], job, started = load(state), runtime.context, time.monotonic()
        job.on_progress(Update(branch.type, f"round {branch.round}: {name}"))
        given = inputs(name, branch, job)
        try:
            summary = step(branch, job, step_name(name, branch.type, branch.round))
        except WaitingForBatch:
            # Unlike an exception, this lets the other branches go on and add their requests.
            interrupt("waiting for a batch")
            raise
        detail = to_json({"input": given, "output": outputs(name, branch, job), "tools": branch.tool_calls})
        branch.tool_calls = []
        job.log.add_step(
            name, branch.type, branch.round, summary, detail.decode(), time.monotonic() - started
        )
        if name in ("seed_rules", "refine_rules", "score", "select_best"):
            job.on_progress(Update(branch.type, f"round {branch.round}: {summary}", 1, 1, is_result=True))
        update = store([branch])
        return Command(update=update, goto=then if then in ("pool_checks", END) else Send(then, update))

    return node


def _joint_node(step: Callable[[Sequence[Branch], Job], str]) -> Any:
    name = step.__name__

    def node(state: State, runtime: Runtime[Job]) -> State:
        branches, job, started = load(state), runtime.context, time.monotonic()
        if summary := step(branches, job):
            number, types = branches[0].round, [branch.type for branch in branches]
            detail = to_json(
                {"input": {"types": types}, "output": joint_outputs(name, branches, job)}
            ).decode()
            job.log.add_step(name, None, number, summary, detail, time.monotonic() - started)
            job.on_progress(Update("", f"round {number}: {summary}", is_result=True))
        return store(branches)

    return node
