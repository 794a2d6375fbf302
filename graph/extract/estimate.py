"""What a run would do and cost. It builds the real prompts for a sample of the documents, and sends none."""

from collections.abc import Iterator
from itertools import cycle, islice
from math import ceil

from pydantic import BaseModel

from rolecall.agents.llm.budget import Budget, cost_of
from rolecall.agents.llm.client import Client, Meter, request_key
from rolecall.agents.llm.messages import Reply, Request
from rolecall.core.documents import Document, Event, Span
from rolecall.core.text import words
from rolecall.graph.extract import nodes
from rolecall.graph.extract.job import Job
from rolecall.graph.extract.plan import Plan
from rolecall.graph.extract.spool import Spool
from rolecall.graph.strategy import System
from rolecall.memory.calls import CallCache
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.memory.runs import RunLog

_SAMPLE_CHARACTERS = 100_000
_FEWEST_SAMPLED = 10
_WORDS_AN_EVENT = 100
_OF_THE_HIGH_ESTIMATE = 0.75
_OF_THE_REPLY_CAP = 0.1


class Estimate(BaseModel):
    documents: int
    to_do: int
    reused: int
    unreadable: dict[str, str | None]
    using: System
    events: int
    """In the documents to do."""
    events_guessed: bool
    """The LLM has yet to find them, so one is assumed for every 100 words."""
    llm: str | None
    calls: int
    """That the call cache cannot answer."""
    prompt_tokens: int
    output_tokens: int
    cost: float | None
    """US dollars, or None if the price is unknown."""


def estimate(record: Record, documents: Spool, plan: Plan) -> Estimate:
    store, unreadable, pending = ResultStore(record), {}, Spool()
    characters = 0
    for document in documents:
        if document.status == "failed":
            unreadable[document.id] = document.error
        elif not plan.producer(store, document):
            pending.append(document)
            characters += len(document.text)
    every = max(min(ceil(characters / _SAMPLE_CHARACTERS), len(pending) // _FEWEST_SAMPLED), 1)
    state = nodes.State(list(islice(pending, 0, None, every)))
    scale = characters / (sum(len(d.text) for d in state.documents) or 1) or 1

    cache = CallCache(record)
    client = Client(plan.llm, Meter(RunLog(record, 0), cache, Budget(), {})) if plan.llm else None
    requests = list(_requests(state, Job(plan, client, lambda _: None, lambda _: None, lambda _: None)))
    if plan.llm:
        requests = [r for r in requests if not cache.get(request_key(plan.llm, r))]
    prompt = round(scale * _OF_THE_HIGH_ESTIMATE * sum(request.estimated_tokens for request in requests))
    output = round(scale * _OF_THE_REPLY_CAP * sum(request.max_tokens for request in requests))
    return Estimate(
        documents=len(documents),
        to_do=len(pending),
        reused=len(documents) - len(pending) - len(unreadable),
        unreadable=unreadable,
        using=plan.using,
        events=round(scale * len(state.events)),
        events_guessed=bool(plan.finders.llm and state.searched),
        llm=plan.llm and plan.llm.name,
        calls=round(scale * len(requests)),
        prompt_tokens=prompt,
        output_tokens=output,
        cost=_cost(plan, prompt, output, round(scale * len(requests))),
    )


def _requests(state: nodes.State, job: Job) -> Iterator[Request]:
    """Runs the free models on the sample, to learn what they would leave for the LLM."""
    plan, documents = job.plan, nodes.unsearched(state)
    detected = job.detect(documents)
    for document, found in zip(documents, detected, strict=True):
        events = [one.event for one in found] + _guessed(document, plan)
        state.searched[document.id] = document.model_copy(update={"events": events})
        if plan.finders.llm:
            yield from (question.request for question in job.finder.questions(document))
    if plan.using != "llm" and plan.llm and state.events:
        nodes.mile_extract(state, job)
    for mention in nodes.for_llm(state, plan):
        questions = job.extractor.questions(mention, plan.rules, nodes.hint(mention, state, plan))
        yield from (question.request for question in questions)


def _guessed(document: Document, plan: Plan) -> list[Event]:
    finders, spread = plan.finders, words(document.text)[::_WORDS_AN_EVENT]
    triggered = cycle(name for name in finders.llm if name not in finders.without_triggers)
    return [Event(type=name) for name in finders.without_triggers[:1]] + [
        Event(type=name, trigger=Span.of(document.text, *word))
        for name, word in zip(triggered, spread, strict=False)
    ]


def _cost(plan: Plan, prompt: int, output: int, calls: int) -> float | None:
    """Priced by the call, since some providers charge more a token for a very long prompt."""
    if not (plan.llm and calls):
        return 0.0
    each = cost_of(
        plan.llm, Reply(text="", prompt_tokens=round(prompt / calls), output_tokens=round(output / calls))
    )
    return each and each * calls
