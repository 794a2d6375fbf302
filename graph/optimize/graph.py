"""The optimize graph's wiring: one branch per event type, meeting after every round."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic_core import to_json

from rolecall.core.errors import WaitingForBatch
from rolecall.graph.optimize import nodes
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.state import Branch, State, load, store
from rolecall.graph.progress import Update
from rolecall.memory.runs import step_name

STEPS_A_ROUND = 6

# The parts of a branch that each step's entry in the trace holds.
_DETAIL: dict[str, Any] = {
    "seed_rules": {"recalled": True, "draft": {"rules"}},
    "infer": {"draft": {"readings"}},
    "select_worst": {"targets", "shown"},
    "draft_feedback": {"feedback"},
    "refine_rules": {"draft": {"rules"}},
    "select_best": {"best": {"rules"}},
}


def build(job: Job) -> StateGraph[State]:
    graph = StateGraph(State)

    def each_type(step: Callable[[Branch, Job, str], str], *, then: str) -> None:
        graph.add_node(step.__name__, _branch_node(step, job, then), destinations=(then,))

    def all_types(
        step: Callable[[Sequence[Branch], Job], str], *, then: Callable[[Branch], str], of: list[str]
    ) -> None:
        graph.add_node(step.__name__, _joint_node(step, job))
        graph.add_conditional_edges(step.__name__, lambda s: [Send(then(b), store([b])) for b in load(s)], of)

    def next_round(branch: Branch) -> str:
        return "select_worst" if branch.round < job.method.last_round else "select_best"

    graph.add_edge(START, "recall_rules")
    all_types(nodes.recall_rules, then=lambda _: "seed_rules", of=["seed_rules"])
    each_type(nodes.seed_rules, then="infer")
    each_type(nodes.infer, then="score")
    each_type(nodes.score, then="pool_checks")
    all_types(nodes.pool_checks, then=next_round, of=["select_worst", "select_best"])
    each_type(nodes.select_worst, then="draft_feedback")
    each_type(nodes.draft_feedback, then="refine_rules")
    each_type(nodes.refine_rules, then="infer")
    each_type(nodes.select_best, then=END)
    return graph


def _branch_node(step: Callable[[Branch, Job, str], str], job: Job, then: str) -> Any:
    name = step.__name__

    def node(state: State) -> Command[str]:
        [branch], started = load(state), time.monotonic()
        job.on_progress(Update(branch.type, f"round {branch.round}: {name}"))
        try:
            summary = step(branch, job, step_name(name, branch.type, branch.round))
        except WaitingForBatch:
            # Unlike an exception, this lets the other branches go on and add their requests.
            interrupt("waiting for a batch")
            raise
        detail = to_json(branch.model_dump(include=_DETAIL.get(name, set()))).decode()
        job.log.add_step(name, branch.type, branch.round, summary, detail, time.monotonic() - started)
        if name in ("seed_rules", "refine_rules", "score", "select_best"):
            job.on_progress(Update(branch.type, f"round {branch.round}: {summary}", 1, 1, is_result=True))
        update = store([branch])
        return Command(update=update, goto=then if then in ("pool_checks", END) else Send(then, update))

    return node


def _joint_node(step: Callable[[Sequence[Branch], Job], str], job: Job) -> Any:
    def node(state: State) -> State:
        branches, started = load(state), time.monotonic()
        if summary := step(branches, job):
            round_number = branches[0].round
            job.log.add_step(step.__name__, None, round_number, summary, "{}", time.monotonic() - started)
            job.on_progress(Update("", f"round {round_number}: {summary}", is_result=True))
        return store(branches)

    return node
