"""Asks an LLM for events' arguments, and grounds what it says."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from rolecall.agents.extractor_prompts import extraction_request, unmarked
from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Reply, Request, by_name
from rolecall.agents.llm.providers import Llm
from rolecall.core.demonstrations import Demonstrations, shown_with
from rolecall.core.documents import Argument, Mention
from rolecall.core.evidence import Failure, Prediction, Reading
from rolecall.core.grounding import ground
from rolecall.core.rules import RuleSet
from rolecall.core.schema import Schema
from rolecall.core.text import Range, passages, window

_USUAL_CONTEXT, _LOCAL_CONTEXT = 16_000, 8_000
_CONTEXT_A_WORD = 4


class Extractor:
    def __init__(
        self, client: Client, schema: Schema, demonstrations: Demonstrations | None = None, *, reasoning: bool
    ) -> None:
        """With `reasoning`, the model goes through every rule in words before it answers, as in HERO."""
        self._client, self._schema, self._reasoning = client, schema, reasoning
        self._demonstrations = (
            demonstrations if demonstrations and demonstrates(client.llm, reasoning) else {}
        )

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
        asked = [
            (mention.key, question)
            for mention in sorted(events, key=lambda m: m.event.type)
            for question in self.questions(mention, rules, (hints or {}).get(mention.key))
        ]
        # An event with several passages counts once, as the first answers come in.
        left = iter(range(len({key for key, _ in asked})))
        answers = self._client.ask(
            [question for _, question in asked],
            step,
            lambda: None if next(left, None) is None else on_answer(),
        )
        parts = defaultdict(list)
        for (key, _), answer in zip(asked, answers, strict=True):
            parts[key].append(Reading(failure=answer) if isinstance(answer, Failure) else answer)
        return [_joined(parts[mention.key]) for mention in events]

    def questions(self, mention: Mention, rules: RuleSet, hint: Prediction | None) -> list[Question[Reading]]:
        """One for the words around the trigger. With no trigger, one for each passage of the text."""
        event, text, llm = mention.event, mention.document.text, self._client.llm
        kind, own_rules = self._schema.types[event.type], rules.get(event.type, {})
        windows = [window(text, event.trigger, llm.radius)] if event.trigger else long_passages(text, llm)
        labelled = shown_with(text, self._demonstrations.get(event.type, []))

        def request(shown: Range) -> Request:
            """With as many demonstrations as the context holds."""
            for count in range(len(labelled), -1, -1):
                made = extraction_request(
                    mention, shown, kind, own_rules, hint, labelled[:count], reasoning=self._reasoning
                )
                if llm.room(made) >= 0:
                    break
            return made

        return [
            Question(
                request(shown),
                partial(_reading, mention, shown, kind.roles),
                mention.document.id,
            )
            for shown in windows
            if kind.roles
        ]


def demonstrates(llm: Llm, reasoning: bool) -> bool:
    """HERO as published shows no labelled event."""
    return llm.shows_labels and not reasoning


def long_passages(text: str, llm: Llm) -> list[Range]:
    """All of the text, in as few parts as leave the LLM room for its instructions and its reply."""
    context = (
        llm.context or llm.profile.context or (_USUAL_CONTEXT if llm.provider != "local" else _LOCAL_CONTEXT)
    )
    runs = passages(text, context // _CONTEXT_A_WORD)
    return [(run[0][0], run[-1][1]) for run in runs] if len(runs) > 1 else [(0, len(text))]


def _joined(parts: Sequence[Reading]) -> Reading:
    """A value that several passages give is kept where it first stands."""
    answers: list[Argument] = []
    for part in parts:
        known = {(a.role, a.text.casefold()) for a in answers}
        answers += [a for a in part.answers if (a.role, a.text.casefold()) not in known]
    return Reading(
        answers=answers,
        rejected=[answer for part in parts for answer in part.rejected],
        failure=next((part.failure for part in parts if part.failure), None),
    )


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
