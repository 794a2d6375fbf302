"""A Ray actor that takes chunks through the extract graph. It never writes to the project."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pyarrow
from langsmith import tracing_context
from pydantic import BaseModel, ConfigDict

from rolecall.agents.llm.budget import Budget
from rolecall.core.documents import Document
from rolecall.core.errors import RolecallError
from rolecall.core.evidence import Result
from rolecall.graph.extract.graph import build
from rolecall.graph.extract.job import Job
from rolecall.graph.extract.nodes import State
from rolecall.graph.extract.plan import Plan
from rolecall.graph.extract.trace import Tally
from rolecall.graph.session import Session
from rolecall.memory import call_transfer
from rolecall.memory.calls import Call
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog


class Parcel(BaseModel):
    """It travels as the only cell of a table."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    def to_table(self) -> pyarrow.Table:
        return pyarrow.table({"json": pyarrow.array([self.model_dump_json()], pyarrow.large_string())})

    @classmethod
    def from_table(cls, table: Any) -> Self:
        return cls.model_validate_json(table["json"][0].as_py())


class Task(Parcel):
    documents: list[Document]
    replies: list[call_transfer.Row]


class Outcome(Parcel):
    results: list[Result] = []
    steps: list[Tally] = []
    calls: list[Call] = []
    replies: list[call_transfer.Row] = []
    error: tuple[str, str] | None = None
    """The class and message of what stopped the worker. The calls that it had paid for come along."""


class Worker:
    def __init__(self, plan: str, max_tokens: int | None, max_cost: float | None) -> None:
        # Ray ends its actors without notice, so the scratch record is left with no name to clean up.
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            self._record = Record(Path(folder))
            log = RunLog.begin(self._record, "extract", "", {})
        work, session = (
            Plan.model_validate_json(plan),
            Session(self._record, log, Budget(max_tokens, max_cost)),
        )
        self._outcome = Outcome()
        self._job = Job(
            work,
            session.client(work.llm) if work.llm else None,
            lambda results: self._outcome.results.extend(results),
            lambda step: self._outcome.steps.append(step),
            lambda _: None,
        )
        self._graph = build().compile()

    def __call__(self, table: Any) -> pyarrow.Table:
        task = Task.from_table(table)
        outcome = self._outcome = Outcome(error=self._outcome.error)
        if not outcome.error:
            call_transfer.add_replies(self._record, task.replies)
            try:
                with tracing_context(enabled=False):
                    self._graph.invoke(State(task.documents), context=self._job)
            except RolecallError as error:
                outcome.error = type(error).__name__, str(error)
            outcome.calls, outcome.replies = call_transfer.take_all(self._record)
        return outcome.to_table()
