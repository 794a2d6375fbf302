"""Requests go out in a file, in OpenAI's Batch format, and answers come back in another."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rolecall.agents.llm.messages import Reply, Request, token_counts
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError, WaitingForBatch
from rolecall.core.files import blame, read_json_values, write_text
from rolecall.memory.calls import CallCache


class BatchImport(BaseModel):
    imported: int
    errors: int
    """Requests that the provider could not answer. The next run asks for them again."""


class BatchBackend:
    def __init__(self, llm: Llm, waiting: dict[str, Any]) -> None:
        self._llm, self._waiting = llm, waiting

    def complete(self, request: Request, key: str) -> Reply:
        self._waiting[key] = {
            "model": self._llm.model,
            "messages": request.messages,
            **self._llm.options(request),
        }
        raise WaitingForBatch


def write_requests(path: Path, waiting: dict[str, Any], cache: CallCache) -> None:
    cache.expect(waiting)
    lines = (
        {"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": waiting[key]}
        for key in sorted(waiting)
    )
    write_text(path, "".join(json.dumps(line) + "\n" for line in lines))


def import_answers(path: Path, cache: CallCache) -> BatchImport:
    """Takes in the whole file, or none of it."""
    replies, errors = {}, 0
    for origin, line in read_json_values(path):
        with blame(origin):
            key = line["custom_id"]
            if not cache.is_expected(key):
                raise InputError(f"{origin}: this project made no request with the id {key!r}")
            if "response" not in line and "error" not in line:
                raise InputError(f"{origin}: no `response` here; import the provider's output file")
            if line.get("error") or line["response"].get("status_code", 200) != 200:
                errors += 1
            else:
                replies[key] = _reply(line["response"]["body"]).model_dump_json()
    cache.receive(replies)
    return BatchImport(imported=len(replies), errors=errors)


def _reply(body: dict[str, Any]) -> Reply:
    choice = body["choices"][0]
    return Reply(
        text=choice["message"].get("content") or "",
        finish_reason="refusal"
        if choice["message"].get("refusal")
        else choice.get("finish_reason") or "stop",
        **token_counts(body.get("usage")),
    )
