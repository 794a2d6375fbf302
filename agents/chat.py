"""The chat agent. The LLM only picks a look-up and what to look up, so it cannot invent a fact."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.tools import BaseTool

from rolecall.agents.llm.client import Client
from rolecall.agents.llm.messages import Message
from rolecall.agents.llm.tool_format import call_text
from rolecall.agents.tool_choice import Choice, choose_tool, describe_tools, tool_request
from rolecall.core.errors import RolecallError
from rolecall.core.evidence import Failure

TURNS_REMEMBERED = 4
_MOST_TOKENS = 200

_TASK = """\
A user asks about a project that extracts events from documents. Answer each question with one tool call:
{tools}
In `about`, list the names that the question is about, each copied exactly: document ids, roles, \
event types, values or a round's number. A short follow-up keeps the tool and the other names of the \
question before it.
Reply with one JSON object."""

_DEMONSTRATIONS: list[tuple[str, str, dict[str, object]]] = [
    ("Why was Dunmore picked?", "explain_why", {"about": ["Dunmore"]}),
    ("Show the events of memo-12.", "list_results", {"about": ["memo-12"]}),
    ("What is the capital of Peru?", "off_topic", {}),
    ("Which rule does the buyer have?", "show_rules", {"about": ["buyer"]}),
    ("Where does it score worst?", "role_scores", {"about": []}),
    ("Why does d3 have no seller?", "explain_why", {"about": ["d3", "seller"]}),
    ("And d8?", "explain_why", {"about": ["d8", "seller"]}),
    ("What happened in round 3?", "round_changes", {"about": ["3"]}),
    (
        "Make the validity rule of buyer say: Count agents too.",
        "propose_rule",
        {"about": ["buyer"], "level": "validity", "sentence": "Count agents too."},
    ),
    ("Where does Golden Reed appear?", "list_results", {"about": ["Golden Reed"]}),
    ("What has all this cost?", "run_costs", {}),
    ("What F1 does seller get?", "role_scores", {"about": ["seller"]}),
    ("Should I buy a new car?", "off_topic", {}),
]


@dataclass(frozen=True)
class Turn:
    question: str
    choice: Choice


def route(
    client: Client, tools: Sequence[BaseTool], history: Sequence[Turn], question: str, step: str
) -> Choice:
    """Answers are not shown to the model: they hold documents' text, which must not steer it."""
    messages: list[Message] = [{"role": "system", "content": _TASK.format(tools=describe_tools(tools))}]
    for asked, tool, arguments in _DEMONSTRATIONS:
        messages += [_user(asked), {"role": "assistant", "content": call_text(tool, arguments)}]
    recent = history[-TURNS_REMEMBERED:]
    for turn in recent:
        messages += [_user(turn.question), turn.choice.message]
    quotable = "\n".join([*(turn.question for turn in recent), question])
    request = tool_request([*messages, _user(question)], tools, _MOST_TOKENS, quotable)
    choice = choose_tool(client, request, tools, step)
    if isinstance(choice, Failure):
        raise RolecallError(f"{client.llm.name} chose no look-up: {choice.reason}")
    return choice


def _user(text: str) -> Message:
    return {"role": "user", "content": text}
