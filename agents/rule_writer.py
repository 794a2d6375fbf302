"""Asks an LLM to write and rewrite one event type's rules: in one prompt, or as an agent with tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool

from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Reply, Request, by_name
from rolecall.agents.llm.tool_format import RESULT
from rolecall.agents.tool_choice import choose_tool, describe_tools, tool_request
from rolecall.agents.writer_prompts import agent_opening, refine_request, seed_request
from rolecall.core.documents import Mention
from rolecall.core.evidence import Failure
from rolecall.core.leaks import example_names, without, word_runs
from rolecall.core.rules import Revision, Rule
from rolecall.core.schema import EventType
from rolecall.memory.runs import ToolCall
from rolecall.tools.rule_writing import MOST_DRAFTS, UNCHANGED, Workbench, writing_tools

MOST_STEPS = 6
_LONGEST_RESULT = 3000
"""Characters. With the steps and the cap on each reply, it bounds the agent's tokens."""

Draft = dict[str, dict[str, str]]
"""By role, then by level."""


@dataclass(frozen=True)
class RuleWriter:
    client: Client
    name: str
    kind: EventType
    levels: Sequence[str]
    examples: Sequence[Mention]
    """The labels whose values no rule may name."""
    cautious: bool
    """It follows only what several examples show. HERO's writer sees one at a time, so it cannot be."""

    def seed(
        self, roles: Sequence[str], shown: str, recalled: Sequence[Revision], step: str
    ) -> Draft | Failure:
        request = seed_request(
            self.name, self.kind, roles, self.levels, shown, recalled, cautious=self.cautious
        )
        return self._write(request, roles, step)

    def refine(
        self, rules: Mapping[str, Rule], roles: Sequence[str], feedback: str, step: str
    ) -> Draft | Failure:
        return self._write(self._refinement(rules, roles, feedback), roles, step)

    def work(
        self, bench: Workbench, rules: Mapping[str, Rule], roles: Sequence[str], feedback: str, step: str
    ) -> tuple[list[ToolCall], Failure | None]:
        """Calls tools until it submits, fails or has no step left. The drafts stay on the bench."""
        single = self._refinement(rules, roles, feedback)
        listed = describe_tools(writing_tools(bench, single.shape))
        messages = agent_opening(single, self.levels, listed)
        calls: list[ToolCall] = []
        while len(calls) < MOST_STEPS and not (calls and calls[-1].tool == "submit"):
            tools = writing_tools(bench, single.shape)
            spare = self.client.llm.room(tool_request(messages, tools, single.max_tokens))
            tools = [tool for tool in tools if _is_offered(tool, calls, spare > _LONGEST_RESULT / 3)]
            messages[-1] = messages[-1] | {"content": _with_choices(messages[-1]["content"], tools)}
            choice = choose_tool(self.client, tool_request(messages, tools, single.max_tokens), tools, step)
            if isinstance(choice, Failure):
                return calls, choice
            call, _ = choice.run()
            calls.append(call)
            if call.result == UNCHANGED and not bench.drafts:
                break  # It repeated the rules, so it has nothing to submit.
            messages += [choice.message, {"role": "user", "content": RESULT + call.result[:_LONGEST_RESULT]}]
        return calls, None

    def cleaned(self, written: dict[str, Any], roles: Sequence[str]) -> Draft:
        """The sentences for these roles, less any that names an example's answer or quotes its text."""
        schema_text = f"{self.name} {self.kind.model_dump_json()}"
        names = example_names(self.examples, schema_text)
        quoted = word_runs({mention.document.text for mention in self.examples}) - word_runs([schema_text])
        draft = {}
        for role, rule in by_name(written, roles).items():
            levels = by_name(rule, self.levels) if isinstance(rule, dict) else {}
            if not levels or not all(isinstance(text, str) for text in levels.values()):
                raise BadReply(f"the rules for {role} were not sentences under {', '.join(self.levels)}")
            draft[role] = {
                level: kept for level, text in levels.items() if (kept := without(text, names, quoted))
            }
        return draft

    def _refinement(self, rules: Mapping[str, Rule], roles: Sequence[str], feedback: str) -> Request:
        return refine_request(
            self.name, self.kind, rules, roles, self.levels, feedback, cautious=self.cautious
        )

    def _write(self, request: Request, roles: Sequence[str], step: str) -> Draft | Failure:
        return self.client.ask([Question(request, partial(self._draft, roles))], step)[0]

    def _draft(self, roles: Sequence[str], reply: Reply) -> Draft:
        return self.cleaned(reply.as_object(), roles)


def _is_offered(tool: BaseTool, calls: Sequence[ToolCall], has_room: bool) -> bool:
    """A tool that would repeat its answer is withdrawn, since a small model would call it for ever."""
    used = [call.tool for call in calls]
    drafts, steps_left = used.count("try_draft"), MOST_STEPS - len(calls)
    may_draft = drafts < MOST_DRAFTS and all(call.result != UNCHANGED for call in calls)
    if tool.name == "submit":
        return True
    if tool.name == "try_draft":
        return may_draft and steps_left > 1
    if tool.name == "read_errors" and drafts:
        used = used[used.index("try_draft") :]
    return tool.name not in used and has_room and may_draft and steps_left > 2


def _with_choices(content: str, tools: Sequence[BaseTool]) -> str:
    names = [tool.name for tool in tools]
    advice = " Begin with ask_mile." if "ask_mile" in names and not content.startswith(RESULT) else ""
    return f"{content}\n\nCall one of: {', '.join(names)}.{advice}"
