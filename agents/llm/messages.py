"""What goes to an LLM and what comes back, whichever backend carries it."""

import json
import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import BaseModel, field_validator
from pydantic_core import to_json

from rolecall.core.errors import RolecallError
from rolecall.core.schema import spelling

Message = dict[str, str]
JsonSchema = dict[str, Any]

PROSE: JsonSchema = {"type": "string"}
QUOTES: JsonSchema = {"type": "array", "items": {"type": "string"}}

_MOST_ITEMS, _LONGEST_STRING = 24, 400


def one_of(names: Iterable[str]) -> JsonSchema:
    return {"type": "string", "enum": list(names)}


def json_object(properties: dict[str, JsonSchema]) -> JsonSchema:
    """An object in the subset of JSON Schema that every strict mode accepts."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def bounded(shape: JsonSchema) -> JsonSchema:
    """With an end to each string and list, since a small model may go on until it is cut off."""
    if "anyOf" in shape:
        return shape | {"anyOf": list(map(bounded, shape["anyOf"]))}
    if "properties" in shape:
        return shape | {"properties": {name: bounded(part) for name, part in shape["properties"].items()}}
    if "items" in shape:
        return shape | {"items": bounded(shape["items"]), "maxItems": _MOST_ITEMS}
    return shape if "enum" in shape else shape | {"maxLength": _LONGEST_STRING}


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    shape: JsonSchema
    """The reply's JSON Schema, built from `json_object`, `one_of`, arrays, `anyOf`, `PROSE` and `QUOTES`."""
    max_tokens: int
    quotable: str = ""
    """The text that `QUOTES` must come from. The local engine enforces it."""
    for_lines: Sequence[Message] = ()
    """The same question, worded for an answer in lines, if the shape is an object of `QUOTES`."""

    @property
    def estimated_tokens(self) -> int:
        """On the high side: English takes about four bytes a token."""
        return sum(len(message["content"].encode()) // 3 + 4 for message in self.messages)

    def again(self, problem: str, *, longer: bool) -> "Request":
        """The request to send after a bad reply. At temperature 0 the same one would fail the same way."""
        *earlier, last = self.messages
        note = f"\n\nAn earlier reply could not be used: {problem}. Reply with the JSON object alone."
        messages = [*earlier, {**last, "content": last["content"] + note}]
        max_tokens = self.max_tokens * (3 if longer else 1)
        return replace(self, messages=messages, max_tokens=max_tokens, for_lines=())


class BadReply(Exception):
    """The reply is cut off, refused or malformed. It never counts as an empty answer."""


class PromptTooLong(BadReply):
    """The prompt does not fit the model's context, so asking again cannot help."""


class Unanswered(RolecallError):
    """The server kept failing on one request."""


class Reply(BaseModel):
    text: str
    finish_reason: str = "stop"
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that came from a prefix cache."""
    output_tokens: int = 0
    choices: list[tuple[int, int, float]] = []
    """Start, end and log probability of each piece of `text` that the model chose."""

    @field_validator("text", mode="before")
    @classmethod
    def _storable(cls, text: object) -> object:
        return text.encode(errors="replace").decode() if isinstance(text, str) else text

    def as_object(self) -> dict[str, Any]:
        """The JSON object in the reply, after any think block, code fence or lead-in."""
        if self.finish_reason == "length":
            raise BadReply("it was cut off at the token limit")
        if self.finish_reason != "stop":
            raise BadReply(f"it ended with {self.finish_reason!r}")
        answer = re.sub(r"(?s)^.*?</think(?:ing)?>|^\s*<think(?:ing)?>.*", "", self.text).strip()
        if not answer:
            raise BadReply("it was empty")
        opening = re.search(r'\{\s*["}]', answer)
        try:
            value, _ = json.JSONDecoder().raw_decode(answer, opening.start() if opening else -1)
            to_json(value)  # An escape may spell half a character, which nothing can store.
        except (ValueError, RecursionError):
            raise BadReply("it held no complete JSON object") from None
        return dict(value)

    def probability(self, key: str, value: str) -> float | None:
        """How likely the model was to write `value` under `key`, if the backend says."""
        if not self.choices:
            return None
        quoted = json.dumps(value, ensure_ascii=False)
        label = json.dumps(key, ensure_ascii=False) + ":"
        start = self.text.find(quoted, self.text.find(label) + len(label))
        return math.exp(sum(p for low, high, p in self.choices if low < start + len(quoted) and high > start))


def by_name(answer: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The answer's entries under the names that were asked for, in any letter case.

    A name may be left out, but not in favour of another key: `{"error": "Sorry"}` answers nothing.
    """
    found = {name: value for key, value in answer.items() if (name := spelling(key, names))}
    if not found or len(found) < min(len(answer), len(names)):
        raise BadReply(f"its keys were not {', '.join(names)}")
    return found


def token_counts(usage: dict[str, Any] | None) -> dict[str, Any]:
    """A chat completion's `usage`, as fields of a `Reply`."""
    usage = usage or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get(
        "prompt_cache_hit_tokens"
    )
    return {
        "prompt_tokens": usage.get("prompt_tokens") or 0,
        "cached_tokens": cached or 0,
        "output_tokens": usage.get("completion_tokens") or 0,
    }


class Backend(Protocol):
    def complete(self, request: Request, key: str) -> Reply:
        """Answers one request. `key` names it in the call cache."""
