"""Has an LLM pick one of some LangChain tools, on any backend, and runs it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel, ValidationError

from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Message, Reply, Request
from rolecall.agents.llm.tool_format import call_shape, call_text
from rolecall.core.errors import describe
from rolecall.core.evidence import Failure
from rolecall.memory.runs import ToolCall


@dataclass(frozen=True)
class Choice:
    tool: BaseTool
    arguments: dict[str, Any]

    @property
    def message(self) -> Message:
        return {"role": "assistant", "content": call_text(self.tool.name, self.arguments)}

    def run(self) -> tuple[ToolCall, Any]:
        """The call for the trace, and what the tool returned."""
        started = time.monotonic()
        result = self.tool.invoke(self.arguments)
        seconds = round(time.monotonic() - started, 3)
        return ToolCall(
            tool=self.tool.name, arguments=self.arguments, result=str(result), seconds=seconds
        ), result


def describe_tools(tools: Sequence[BaseTool]) -> str:
    return "\n".join(f"- {t.name}({', '.join(t.args)}): {' '.join(t.description.split())}" for t in tools)


def tool_request(
    messages: list[Message], tools: Sequence[BaseTool], max_tokens: int, quotable: str = ""
) -> Request:
    return Request(list(messages), call_shape(map(convert_to_openai_function, tools)), max_tokens, quotable)


def choose_tool(client: Client, request: Request, tools: Sequence[BaseTool], step: str) -> Choice | Failure:
    return client.ask([Question(request, partial(_choice, tools))], step)[0]


def _choice(tools: Sequence[BaseTool], reply: Reply) -> Choice:
    answer = reply.as_object()
    call = answer["call"] if isinstance(answer.get("call"), dict) else answer
    tool = next((tool for tool in tools if tool.name == call.get("tool")), None)
    if tool is None:
        raise BadReply(f"it did not call one of {', '.join(tool.name for tool in tools)}")
    # A model that no schema holds often nests them.
    arguments = call["arguments"] if isinstance(call.get("arguments"), dict) else call
    schema = tool.get_input_schema()
    assert issubclass(schema, BaseModel)
    try:
        return Choice(tool, schema.model_validate(arguments).model_dump())
    except ValidationError as error:
        raise BadReply(f"the arguments of {tool.name} were wrong: {describe(error)}") from None
