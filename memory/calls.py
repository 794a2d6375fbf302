"""The LLM call cache, and what is logged of each call."""

import json
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from pydantic import BaseModel

from rolecall.memory.record import Record


class Call(BaseModel):
    step: str
    document: str | None
    key: str
    model: str
    cached: bool
    """Served from the call cache, at no cost."""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0


class Usage(BaseModel):
    """Totals over calls, retries included."""

    calls: int = 0
    cache_hits: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that the model took from its prefix cache."""
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None if a price is unknown."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost is None else f"${self.cost:.4f}"
        return (
            f"{self.calls} LLM calls and {self.cache_hits} from the cache: "
            f"{self.prompt_tokens:,} prompt tokens, {self.output_tokens:,} output tokens, {cost}."
        )


class StoredReply(NamedTuple):
    reply: str
    counted: bool
    """False for a batch answer whose tokens no run has counted yet."""


class CallCache:
    def __init__(self, record: Record) -> None:
        self._record = record

    def get(self, key: str) -> StoredReply | None:
        sql = "SELECT reply, counted FROM replies WHERE key = ? AND reply IS NOT NULL AND NOT expired"
        return next((StoredReply(row[0], bool(row[1])) for row in self._record.rows(sql, key)), None)

    def put(self, key: str, messages: object, reply: str) -> None:
        self._record.insert(
            "replies", replace=True, key=key, messages=json.dumps(messages), reply=reply, counted=1
        )

    def transaction(self) -> AbstractContextManager[None]:
        return self._record.transaction()

    def reject(self, key: str, problem: str) -> None:
        """A bad reply stays until its run ends, so that resuming does not pay for it twice."""
        self._record.rows("UPDATE replies SET problem = ? WHERE key = ?", problem, key)

    def expire_rejected(self, run: int) -> None:
        """Lets the next run ask again where this one got bad replies."""
        sql = """UPDATE replies SET expired = 1
                 WHERE problem IS NOT NULL AND key IN (SELECT key FROM calls WHERE run = ?)"""
        self._record.rows(sql, run)

    def expect(self, bodies: dict[str, Any]) -> None:
        with self._record.transaction():
            for key, body in bodies.items():
                sql = "INSERT OR IGNORE INTO replies (key, messages) VALUES (?, ?)"
                self._record.rows(sql, key, json.dumps(body["messages"]))

    def is_expected(self, key: str) -> bool:
        return bool(self._record.rows("SELECT 1 FROM replies WHERE key = ?", key))

    def receive(self, replies: dict[str, str]) -> None:
        """Stores batch answers. Importing a file twice changes nothing."""
        sql = """UPDATE replies SET reply = ?, counted = 0, problem = NULL, expired = 0
                 WHERE key = ? AND (reply IS NULL OR problem IS NOT NULL)"""
        with self._record.transaction():
            for key, reply in replies.items():
                self._record.rows(sql, reply, key)
