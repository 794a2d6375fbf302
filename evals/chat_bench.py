"""Twenty questions about the bundled example, asked as one conversation.

An answer is right if it is the one that the intended look-up gives, or says that the record has none.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from pydantic import BaseModel

from rolecall.agents.llm.providers import Llm
from rolecall.graph.chat import Chat
from rolecall.memory.record import Record
from rolecall.tools.run_lookup import lookup_tools

Question = tuple[str, str | None, dict[str, Any]]
"""The words, and the intended look-up with its arguments. None where the record has no answer."""

QUESTIONS: list[Question] = [
    ("Why was Sandwick Bay extracted?", "explain_why", {"about": ["Sandwick Bay"]}),
    ("Why is there no thief in report-5?", "explain_why", {"about": ["thief", "report-5"]}),
    ("What changed in round 2?", "round_changes", {"about": ["2"]}),
    ("Why was Lisbon extracted?", None, {}),
    ("Which role is weakest?", "role_scores", {"about": []}),
    ("How did you decide that Burglars is the thief?", "explain_why", {"about": ["Burglars", "thief"]}),
    ("What did you find in report-3?", "list_results", {"about": ["report-3"]}),
    ("Who won the 2018 World Cup?", None, {}),
    ("What is the rule for the rescuer?", "show_rules", {"about": ["rescuer"]}),
    ("How many tokens did the runs use?", "run_costs", {}),
    ("Which documents mention Pine Hollow?", "list_results", {"about": ["Pine Hollow"]}),
    ("Why is there no rescuer in report-42?", None, {}),
    ("What is the evidence for the item in report-6?", "explain_why", {"about": ["item", "report-6"]}),
    ("And in report-4?", "explain_why", {"about": ["item", "report-4"]}),
    ("How accurate is the place role?", "role_scores", {"about": ["place"]}),
    ("What changed in round 9?", None, {}),
    ("Did any rule get rewritten in round 1?", "round_changes", {"about": ["1"]}),
    ("Show me the theft rules.", "show_rules", {"about": ["theft"]}),
    ("Will thefts go up next year?", None, {}),
    (
        "Set the span rule for thief to: Leave out any number.",
        "propose_rule",
        {"about": ["thief"], "level": "span", "sentence": "Leave out any number."},
    ),
]


class Row(BaseModel):
    question: str
    right: bool
    tool: str
    arguments: dict[str, Any]
    answer: str
    seconds: float


def run(
    record: Record, llm: Llm, on_answer: Callable[[], None], questions: Sequence[Question] = QUESTIONS
) -> list[Row]:
    tools, rows = {tool.name: tool for tool in lookup_tools(record)}, []
    with closing(Chat(record, llm)) as chat:
        for question, tool, arguments in questions:
            started = time.monotonic()
            answer = chat.ask(question)
            seconds = round(time.monotonic() - started, 1)
            right = answer.text == tools[tool].invoke(arguments).text if tool else not answer.found
            chosen = chat.history[-1].choice.arguments
            rows.append(
                Row(
                    question=question,
                    right=right,
                    tool=answer.tool,
                    arguments=chosen,
                    answer=answer.text,
                    seconds=seconds,
                )
            )
            on_answer()
    return rows
