"""Lists of quotes as `role: value | value`, asked for one line at a time with the role already written.

llama-server spends as long on a token that its grammar forces as on one that the model chooses, and more
than half of a JSON answer is keys and marks.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rolecall.agents.llm.messages import Message, Reply, Request

NO_VALUE, SEPARATOR = "none", "|"

_AMBIGUOUS = re.compile(rf"{re.escape(SEPARATOR)}|\b{NO_VALUE}\b", re.I)

Send = Callable[[list[Message], dict[str, Any]], Reply]


def lines(answer: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(
        f"{role}: {one_line(f' {SEPARATOR} '.join(values)) or NO_VALUE}" for role, values in answer.items()
    )


def one_line(text: str) -> str:
    return " ".join(text.split())


def suits(request: Request) -> bool:
    """Lines have no escapes, so a text that could put their marks in a value is answered in JSON."""
    return bool(request.for_lines) and not _AMBIGUOUS.search(request.quotable)


def ask(request: Request, options: dict[str, Any], send: Send) -> Reply | None:
    """As one reply in JSON, in which each token counts once. None if the server starts a reply of its own."""
    options = {name: value for name, value in options.items() if name != "response_format"}
    options |= {"continue_final_message": True, "add_generation_prompt": False, "stop": ["\n"]}
    answer: dict[str, list[str]] = {}
    parts: list[Reply] = []
    for role in request.shape["properties"]:
        begun = f"{lines(answer)}\n{role}:".lstrip()
        left = max(request.max_tokens - sum(part.output_tokens for part in parts), 1)
        messages = [*request.for_lines, {"role": "assistant", "content": begun}]
        parts.append(part := send(messages, options | {"max_tokens": left}))
        if not part.text.startswith(begun):
            return None
        values = [value.strip() for value in part.text.removeprefix(begun).split(SEPARATOR) if value.strip()]
        if part.finish_reason != "stop" or not values:
            return _joined(parts, "")
        answer[role] = [value for value in values if value.lower() != NO_VALUE]
    return _joined(parts, json.dumps(answer, ensure_ascii=False))


def _joined(parts: list[Reply], text: str) -> Reply:
    return Reply(
        text=text,
        finish_reason=parts[-1].finish_reason,
        prompt_tokens=parts[-1].prompt_tokens - sum(part.output_tokens for part in parts[:-1]),
        cached_tokens=parts[0].cached_tokens,
        output_tokens=sum(part.output_tokens for part in parts),
    )
