"""What every system is given, and how a peer's strings become arguments."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from rolecall.agents.extractor_prompts import marked, unmarked
from rolecall.agents.llm.messages import BadReply, Request
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Argument, Document, Mention, mentions
from rolecall.core.grounding import ground
from rolecall.core.schema import Schema
from rolecall.core.text import Range, window

Values = Mapping[str, Sequence[str]]
"""By role."""

_ANSWER_TOKENS = 400


class Passage(NamedTuple):
    """An event as a peer sees it."""

    text: str
    """Our window, with the trigger between double asterisks."""
    trigger: str


@dataclass(frozen=True)
class Task:
    llm: Llm
    schema: Schema
    labels: list[Document]
    learned: Path
    """The system's folder for what it learns."""

    @property
    def key(self) -> str:
        return os.environ.get(self.llm.profile.key_variable, "").strip() or "none"

    @property
    def temperature(self) -> float | None:
        """The one that we send, if the model takes any."""
        return self.llm.options(Request([], {}, 0)).get("temperature")

    @property
    def max_tokens(self) -> int:
        return _ANSWER_TOKENS + self.llm.profile.reasoning_tokens

    @property
    def holds_to_schema(self) -> bool:
        return self.llm.profile.output == "json_schema"

    def instruction(self, kind: str) -> str:
        return (
            f"The word between ** marks an event of type {kind}. Extract the arguments of that event, with "
            f"these roles: {', '.join(self.schema.types[kind].roles)}. Use exact text from the passage, as "
            "short as possible. Do not paraphrase. Leave a role empty when the passage does not give it."
        )

    def examples(self, kind: str) -> list[tuple[Mention, list[Argument]]]:
        """The type's labelled events, each with the arguments that its window shows, in order."""
        examples = []
        for mention in mentions(self.labels):
            if mention.event.type == kind:
                start, end = self._window(mention)
                shown = [a for a in mention.event.arguments if start <= a.start and a.end <= end]
                examples.append((mention, sorted(shown, key=lambda argument: argument.start)))
        return examples

    def passage(self, mention: Mention) -> Passage:
        text, trigger = mention.document.text, mention.event.trigger
        return (
            Passage(marked(text, trigger, self._window(mention)), trigger.text)
            if trigger
            else Passage(text, "")
        )

    def grounded(self, mention: Mention, values: Values) -> list[Argument]:
        text, trigger, shown = mention.document.text, mention.event.trigger, self._window(mention)
        spans = {
            (role, ground(text, unmarked(value), trigger, shown)): None
            for role in self.schema.types[mention.event.type].roles
            for value in values.get(role, [])
        }
        return [Argument(role=role, **dict(span)) for role, span in spans if span]

    def _window(self, mention: Mention) -> Range:
        return window(mention.document.text, mention.event.trigger, self.llm.radius)


class System(Protocol):
    def learn(self, task: Task) -> None: ...

    def extract(self, task: Task, documents: list[Document]) -> list[Document]: ...


Reader = Callable[[Passage], Values]
"""A peer, set up for one event type. Raises `BadReply` if it has no answer."""


def read_all(task: Task, documents: list[Document], reader_for: Callable[[str], Reader]) -> list[Document]:
    """Like ours, a peer takes one type after another so that the server can reuse a prompt's prefix."""
    events = sorted(mentions(documents), key=lambda mention: mention.event.type)
    readers = {kind: reader_for(kind) for kind in {mention.event.type for mention in events}}

    def read(mention: Mention) -> list[Argument] | None:
        try:
            return task.grounded(mention, readers[mention.event.type](task.passage(mention)))
        except BadReply:
            return None

    with ThreadPoolExecutor(task.llm.width) as workers:
        answers = dict(zip((mention.key for mention in events), workers.map(read, events), strict=True))

    def result(document: Document) -> Document:
        own = [(mention.event, answers[mention.key]) for mention in mentions([document])]
        filled = [event.model_copy(update={"arguments": found or []}) for event, found in own]
        failed = any(found is None for _, found in own)
        return document.model_copy(update={"events": filled, "status": "failed" if failed else "ok"})

    return [result(document) for document in documents]
