"""Asks an LLM which events a text holds, from the schema alone."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from rolecall.agents.extractor import long_passages
from rolecall.agents.finder_prompts import NONE, sentence_request, trigger_request, type_request
from rolecall.agents.llm.client import Client, Question
from rolecall.agents.llm.messages import BadReply, Reply, by_name
from rolecall.core.documents import Document, Span
from rolecall.core.evidence import Failure, Finding, Found
from rolecall.core.grounding import ground
from rolecall.core.schema import EventType, spelling
from rolecall.core.text import Range, passages


class Finder:
    def __init__(
        self, client: Client, types: Mapping[str, EventType], without_triggers: Collection[str]
    ) -> None:
        self._client = client
        self._triggered = {name: kind for name, kind in types.items() if name not in without_triggers}
        self._whole = {name: kind for name, kind in types.items() if name in without_triggers}

    def find(
        self, documents: Sequence[Document], step: str, counter: Callable[[int], Callable[[], None]]
    ) -> list[list[Found] | Failure]:
        """A document fails if any part of it does. `counter` is told the number of calls."""
        asked = [self.questions(document) for document in documents]
        questions = [question for own in asked for question in own]
        answers = iter(self._client.ask(questions, step, counter(len(questions))))
        return [_merged(list(islice(answers, len(own)))) for own in asked]

    def questions(self, document: Document) -> list[Question[list[Found]]]:
        text, llm, questions = document.text, self._client.llm, []
        types = self._triggered
        runs = passages(text, 2 * llm.radius) if types else []
        if llm.provider == "local":
            for sentence in dict.fromkeys(sentence for run in runs for sentence in run):
                request = sentence_request(text[slice(*sentence)], types)
                questions.append(Question(request, partial(_trigger, text, sentence, types), document.id))
        else:
            for run in runs:
                request = trigger_request([text[start:end] for start, end in run], types)
                questions.append(Question(request, partial(_triggers, text, run, types), document.id))
        for start, end in long_passages(text, llm) if self._whole and text.strip() else []:
            request = type_request(text[start:end], self._whole)
            questions.append(Question(request, partial(_type, self._whole), document.id))
        return questions


def _merged(answers: Sequence[list[Found] | Failure]) -> list[Found] | Failure:
    """Passages overlap, so an event may come twice. Two events are told apart by where their triggers are."""
    kept: list[Found] = []
    whole: list[Found] = []
    for answer in answers:
        if isinstance(answer, Failure):
            return answer
        whole += [one for one in answer if not one.trigger]
        earlier = list(kept)
        for one in answer:
            if one.trigger and not any(
                other.trigger
                and other.trigger.overlaps(one.trigger)
                and (other.type == one.type or other in earlier)
                for other in kept
            ):
                kept.append(one)
    votes = Counter(one.type for one in whole)
    return sorted(whole, key=lambda one: -votes[one.type])[:1] + kept


def _triggers(text: str, sentences: Sequence[Range], types: Collection[str], reply: Reply) -> list[Found]:
    listed = by_name(reply.as_object(), ["events"])["events"]
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        raise BadReply("`events` was not a list of objects")
    found: list[Found] = []
    for item in (by_name(item, ["sentence", "trigger", "type"]) for item in listed):
        kind, word = _known(item.get("type"), types), item.get("trigger")
        if not isinstance(word, str):
            raise BadReply("an event had no trigger")
        named = [s for number, s in enumerate(sentences, 1) if str(item.get("sentence")) == str(number)]
        places = next(
            filter(None, (_places(text, word, s) for s in [*named, (sentences[0][0], sentences[-1][1])])), []
        )
        if not places:
            raise BadReply(f"the trigger {word[:80]!r} is not in the text")
        # A word that is listed twice means its next mention too.
        taken = [one.trigger for one in found if one.type == kind]
        if trigger := next((place for place in places if place not in taken), None):
            found.append(Found(kind, trigger, _finding(reply.probability("trigger", word))))
    return found


def _trigger(text: str, sentence: Range, types: Collection[str], reply: Reply) -> list[Found]:
    """The grammar has held the reply to its shape."""
    answer = reply.as_object()
    if "verb" not in answer:
        return []
    trigger = ground(text, answer["verb"], None, sentence)
    if trigger is None:
        raise BadReply(f"the verb {answer['verb'][:80]!r} is not in the text")
    return [
        Found(_known(answer["type"], types), trigger, _finding(reply.probability("type", answer["type"])))
    ]


def _places(text: str, word: str, within: Range) -> list[Span]:
    places: list[Span] = []
    while place := ground(text, word, None, (places[-1].end if places else within[0], within[1])):
        places.append(place)
    return places


def _type(types: Collection[str], reply: Reply) -> list[Found]:
    kind = _known(by_name(reply.as_object(), ["type"])["type"], [*types, NONE])
    return [] if kind == NONE else [Found(kind, None, _finding(reply.probability("type", kind)))]


def _known(name: Any, types: Collection[str]) -> str:
    kind = spelling(name, types) if isinstance(name, str) else None
    if kind is None:
        raise BadReply(f"{str(name)[:80]!r} is not one of the types")
    return kind


def _finding(probability: float | None) -> Finding:
    return Finding(by="llm", probability=None if probability is None else round(probability, 4))
