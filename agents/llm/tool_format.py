"""A choice of tool has one form here: `{"call": {"tool": NAME, ...arguments}}`.

Most backends are held to it as constrained output. For those that call tools natively, it is translated.
"""

import json
from collections.abc import Iterable
from typing import Any

from rolecall.agents.llm.messages import JsonSchema, Message, Request, json_object, one_of

RESULT = "Result: "
"""How a turn starts that holds what a tool returned."""


def call_shape(functions: Iterable[dict[str, Any]]) -> JsonSchema:
    """The reply that calls one of these functions, each given as OpenAI describes one."""
    variants = [
        json_object({"tool": one_of([function["name"]]), **function["parameters"]["properties"]})
        | {"description": function["description"]}
        for function in functions
    ]
    return json_object({"call": {"anyOf": variants}})


def call_text(tool: str, arguments: dict[str, Any]) -> str:
    return json.dumps({"call": {"tool": tool, **arguments}}, ensure_ascii=False)


def native_tools(request: Request) -> list[dict[str, Any]]:
    """Empty unless the request asks for a choice of tool."""
    tools = []
    for variant in request.shape["properties"].get("call", {}).get("anyOf", []):
        parameters = dict(variant["properties"])
        [name] = parameters.pop("tool")["enum"]
        about = {"name": name, "description": variant["description"], "parameters": json_object(parameters)}
        tools.append({"type": "function", "function": about})
    return tools


def native_messages(messages: list[Message]) -> list[dict[str, Any]]:
    """Each assistant turn as a tool call, which a tool message must follow."""
    turns: list[dict[str, Any]] = []
    for position, message in enumerate(messages):
        if message["role"] == "assistant":
            arguments = json.loads(message["content"])["call"]
            function = {"name": arguments.pop("tool"), "arguments": json.dumps(arguments, ensure_ascii=False)}
            call = {"id": f"call_{position}", "type": "function", "function": function}
            turns.append({"role": "assistant", "content": "", "tool_calls": [call]})
            continue
        is_result = message["content"].startswith(RESULT)
        if turns and "tool_calls" in turns[-1]:
            content = message["content"] if is_result else "Shown to the user."
            turns.append({"role": "tool", "tool_call_id": f"call_{position - 1}", "content": content})
            if is_result:
                continue
        turns.append(message)
    return turns
