"""The run log: runs, their steps, their calls and their results."""

import json
from typing import Any, Literal

from pydantic import BaseModel, Json

from rolecall.core.errors import InputError
from rolecall.memory.calls import Call, Usage
from rolecall.memory.record import Record

Status = Literal["running", "waiting", "stopped", "failed", "done"]

_NEXT_TOUCH = "(SELECT COALESCE(MAX(touched), 0) + 1 FROM runs)"
_TOTALS = """COUNT(*) FILTER (WHERE NOT cached) AS calls, COUNT(*) FILTER (WHERE cached) AS cache_hits,
    TOTAL(prompt_tokens) AS prompt_tokens, TOTAL(cached_tokens) AS cached_tokens,
    TOTAL(output_tokens) AS output_tokens, IIF(COUNT(cost) = COUNT(*), TOTAL(cost), NULL) AS cost"""


class Run(BaseModel):
    id: int
    kind: str
    status: Status
    settings: Json[dict[str, Any]]
    started: str
    usage: Usage


class ToolCall(BaseModel):
    tool: str
    arguments: dict[str, Any]
    result: str
    seconds: float


class Exchange(BaseModel):
    """An LLM call in full."""

    document: str | None
    model: str
    messages: Json[list[dict[str, str]]]
    reply: str | None


class RoundScore(BaseModel):
    """Arg-C on the examples in use. With no type, it is the pooled score of the rules that were kept."""

    type: str | None
    round: int
    f1: float
    accepted: bool = True


class Step(BaseModel):
    run: int
    node: str
    type: str | None
    round: int | None
    summary: str
    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    tools: list[ToolCall] = []
    seconds: float
    usage: Usage
    calls: list[Exchange] = []
    """Only when prompts are asked for."""


def step_name(node: str, event_type: str | None, round_number: int | None) -> str:
    return json.dumps([node, event_type, round_number])


class RunLog:
    def __init__(self, record: Record, run: int) -> None:
        self._record, self.run = record, run

    @classmethod
    def begin(cls, record: Record, kind: str, fingerprint: str, settings: object) -> "RunLog":
        """Resumes the unfinished run with this fingerprint, or else starts one."""
        with record.transaction():
            sql = "SELECT id FROM runs WHERE fingerprint = ? AND status NOT IN ('done', 'failed')"
            found = record.rows(sql, fingerprint)
            new = {"kind": kind, "fingerprint": fingerprint, "settings": json.dumps(settings), "touched": 0}
            return cls(
                record,
                found[0][0] if found else record.insert("runs", status="running", replace=False, **new),
            )

    @classmethod
    def find(cls, record: Record, run: int | None) -> "RunLog":
        """That run, or the latest that is more than a question about another."""
        sql = """SELECT id FROM runs WHERE IIF(?1 IS NULL, kind NOT IN ('why', 'chat'), id = ?1)
                 ORDER BY touched DESC LIMIT 1"""
        found = record.rows(sql, run)
        if not found:
            raise InputError(f"{record.folder} has no run {'yet' if run is None else run}")
        return cls(record, found[0][0])

    @classmethod
    def all(cls, record: Record) -> list[Run]:
        """The latest first."""
        rows = record.rows("SELECT id, kind, status, settings, started FROM runs ORDER BY touched DESC")
        return [Run(**dict(row), usage=cls(record, row["id"]).usage()) for row in rows]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._record.rows("SELECT settings FROM runs WHERE id = ?", self.run)[0][0]))

    @property
    def report(self) -> dict[str, Any] | None:
        stored = self._record.rows("SELECT report FROM runs WHERE id = ?", self.run)[0][0]
        return json.loads(stored) if stored else None

    @staticmethod
    def report_of(record: Record, fingerprint: str) -> str | None:
        sql = "SELECT report FROM runs WHERE fingerprint = ? AND report IS NOT NULL ORDER BY id DESC LIMIT 1"
        return next((row[0] for row in record.rows(sql, fingerprint)), None)

    def mark(self, status: Status) -> None:
        self._record.rows(
            f"UPDATE runs SET status = ?, touched = {_NEXT_TOUCH} WHERE id = ?", status, self.run
        )

    def keep_report(self, report: str, fingerprint: str) -> None:
        """`fingerprint` names the later request that this report would answer."""
        self._record.rows(
            "UPDATE runs SET report = ?, fingerprint = ? WHERE id = ?", report, fingerprint, self.run
        )

    def add_step(
        self,
        node: str,
        event_type: str | None,
        round_number: int | None,
        summary: str,
        detail: str,
        seconds: float,
    ) -> None:
        """`detail` is a JSON object of `input`, `output` and `tools`. A step that runs again is replaced."""
        name = step_name(node, event_type, round_number)
        self._record.insert(
            "steps",
            replace=True,
            run=self.run,
            name=name,
            node=node,
            type=event_type,
            round=round_number,
            summary=summary,
            detail=detail,
            seconds=round(seconds, 3),
        )

    def add_call(self, call: Call) -> None:
        self._record.insert("calls", run=self.run, **call.model_dump())

    def steps(self, *, prompts: bool = False) -> list[Step]:
        usage = self.usage_by("step")
        rows = self._record.rows("SELECT * FROM steps WHERE run = ? ORDER BY id", self.run)
        return [
            Step(
                **dict(row) | json.loads(row["detail"]),
                usage=usage.get(row["name"], Usage()),
                calls=self._exchanges(row["name"]) if prompts else [],
            )
            for row in rows
        ]

    def _exchanges(self, step: str) -> list[Exchange]:
        # A resumed step asks the cache for its earlier calls again.
        sql = """SELECT document, model, messages, json_extract(reply, '$.text') AS reply
                 FROM calls JOIN replies USING (key) WHERE run = ? AND step = ?
                 GROUP BY key ORDER BY MIN(id)"""
        return [Exchange(**dict(row)) for row in self._record.rows(sql, self.run, step)]

    def scores(self) -> list[RoundScore]:
        scored = (step for step in self.steps() if step.round is not None and "f1" in step.output)
        return [RoundScore.model_validate(dict(step) | step.output) for step in scored]

    def usage(self) -> Usage:
        return Usage(**dict(self._record.rows(f"SELECT {_TOTALS} FROM calls WHERE run = ?", self.run)[0]))

    def usage_by(self, column: Literal["step", "document"]) -> dict[str, Usage]:
        sql = f"SELECT {column}, {_TOTALS} FROM calls WHERE run = ? AND {column} IS NOT NULL GROUP BY 1"
        return {row[0]: Usage(**dict(row)) for row in self._record.rows(sql, self.run)}
