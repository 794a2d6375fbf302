"""Asks an LLM for events' arguments, and grounds what it says."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from rolecall.agents.extractor_prompts import extraction_request, unmarked
from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Reply, by_name
from rolecall.core.documents import Argument, Mention
from rolecall.core.evidence import Failure, Prediction, Reading
from rolecall.core.grounding import ground
from rolecall.core.rules import RuleSet
from rolecall.core.schema import Schema
from rolecall.core.text import Range, window


class Extractor:
    def __init__(self, client: Client, schema: Schema, *, reasoning: bool) -> None:
        """With `reasoning`, the model goes through every rule in words before it answers, as in HERO."""
        self._client, self._schema, self._reasoning = client, schema, reasoning

    def read(
        self,
        events: Sequence[Mention],
        rules: RuleSet,
        step: str,
        on_answer: Callable[[], None],
        hints: Mapping[str, Prediction] | None = None,
    ) -> list[Reading]:
        """`hints` holds what MILE made of an event, by the event's key."""
        # Events of one type share most of their prompt, so they go in a row.
        asked = sorted(
            (event for event in events if self._schema.types[event.event.type].roles),
            key=lambda m: m.event.type,
        )
        answers = self._client.ask(
            [self._question(mention, rules, (hints or {}).get(mention.key)) for mention in asked],
            step,
            on_answer,
        )
        readings = {
            m.key: Reading(failure=a) if isinstance(a, Failure) else a
            for m, a in zip(asked, answers, strict=True)
        }
        return [readings.get(mention.key, Reading()) for mention in events]

    def _question(self, mention: Mention, rules: RuleSet, hint: Prediction | None) -> Question[Reading]:
        event = mention.event
        kind = self._schema.types[event.type]
        shown = window(mention.document.text, event.trigger, self._client.llm.radius)
        request = extraction_request(
            mention, shown, kind, rules.get(event.type, {}), hint, reasoning=self._reasoning
        )
        return Question(request, partial(_reading, mention, shown, kind.roles), mention.document.id)


def _reading(mention: Mention, shown: Range, roles: Collection[str], reply: Reply) -> Reading:
    text, trigger = mention.document.text, mention.event.trigger
    answers, rejected = {}, []
    for role, listed in by_name(reply.as_object(), roles).items():
        for value in _values(listed):
            span = ground(text, value, trigger, shown) or ground(text, unmarked(value), trigger, shown)
            if span is None:
                rejected.append((role, value))
            elif (role, span) not in answers:
                probability = reply.probability(role, value)
                confidence = None if probability is None else round(probability, 4)
                answers[role, span] = Argument(role=role, confidence=confidence, source="llm", **dict(span))
    return Reading(answers=list(answers.values()), rejected=rejected)


def _values(listed: Any) -> list[str]:
    if isinstance(listed, dict) and "arguments" in listed:
        listed = listed["arguments"]
    values = [
        value for value in (listed if isinstance(listed, list) else [listed]) if value not in (None, "")
    ]
    if not all(type(value) in (str, int, float) for value in values):
        raise BadReply("a role's values were not a list of strings")
    return [str(value) for value in values]
