"""Asks an LLM to write and rewrite one event type's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Reply, Request, by_name
from rolecall.agents.writer_prompts import refine_request, seed_request
from rolecall.core.documents import Mention
from rolecall.core.evidence import Failure
from rolecall.core.leaks import example_names, without
from rolecall.core.rules import Revision, Rule
from rolecall.core.schema import EventType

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

    def seed(
        self, roles: Sequence[str], shown: str, recalled: Sequence[Revision], step: str
    ) -> Draft | Failure:
        return self._write(
            seed_request(self.name, self.kind, roles, self.levels, shown, recalled), roles, step
        )

    def refine(
        self, rules: Mapping[str, Rule], roles: Sequence[str], feedback: str, step: str
    ) -> Draft | Failure:
        return self._write(
            refine_request(self.name, self.kind, rules, roles, self.levels, feedback), roles, step
        )

    def _write(self, request: Request, roles: Sequence[str], step: str) -> Draft | Failure:
        return self.client.ask([Question(request, partial(self._draft, roles))], step)[0]

    def _draft(self, roles: Sequence[str], reply: Reply) -> Draft:
        names = example_names(self.examples, f"{self.name} {self.kind.model_dump_json()}")
        draft = {}
        for role, written in by_name(reply.as_object(), roles).items():
            levels = by_name(written, self.levels) if isinstance(written, dict) else {}
            if not levels or not all(isinstance(text, str) for text in levels.values()):
                raise BadReply(f"the rules for {role} were not sentences under {', '.join(self.levels)}")
            draft[role] = {level: kept for level, text in levels.items() if (kept := without(text, names))}
        return draft
