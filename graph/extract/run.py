"""An extract run: it does what no earlier run has done, a chunk at a time, and keeps each result at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from rolecall.agents.llm.budget import Budget
from rolecall.core.documents import Document
from rolecall.core.errors import WaitingForBatch
from rolecall.core.fingerprint import fingerprint
from rolecall.graph.extract.graph import build
from rolecall.graph.extract.job import Job
from rolecall.graph.extract.nodes import State
from rolecall.graph.extract.plan import Plan
from rolecall.graph.extract.spool import Spool
from rolecall.graph.extract.time_left import TimeLeft
from rolecall.graph.extract.trace import Tally, Trace
from rolecall.graph.progress import OnProgress
from rolecall.graph.session import Session, open_session
from rolecall.memory.corrections import Corrections
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.memory.runs import RunLog

_DOCUMENTS_A_CHUNK = 64
_CHARACTERS_A_DOCUMENT = 4000
_DOCUMENTS_A_REQUEST_IN_FLIGHT = 16


@dataclass(frozen=True)
class Run:
    """What an engine works with."""

    record: Record
    plan: Plan
    session: Session
    trace: Trace
    on_progress: OnProgress
    on_done: Callable[[Iterable[Document]], None]


Engine = Callable[[Run, Iterable[list[Document]]], None]
"""Takes the chunks through the graph, and stores their results, in any order."""


def in_this_process(run: Run, chunks: Iterable[list[Document]]) -> None:
    store, log = ResultStore(run.record), run.session.log
    client = run.session.client(run.plan.llm) if run.plan.llm else None
    job = Job(run.plan, client, lambda results: store.add(log.run, results), run.trace.add, run.on_progress)
    graph = build().compile()
    for chunk in chunks:
        try:
            graph.invoke(State(chunk), context=job)
        except WaitingForBatch:
            continue  # One batch holds the requests of every chunk.
        run.on_done(chunk)
    if run.session.meter.waiting:
        raise WaitingForBatch


def extract(
    record: Record, documents: Spool, plan: Plan, engine: Engine, budget: Budget, on_progress: OnProgress
) -> tuple[RunLog, int]:
    """Returns the run's log, and how many results it took from earlier work."""
    store, name = ResultStore(record), plan.identity
    for document in documents:
        name = fingerprint(name, document.to_json())
    log = RunLog.begin(record, "extract", name, plan.settings)
    with open_session(record, log, budget) as session:
        pending, trace, time_left = Spool(), Trace(log), TimeLeft(on_progress)
        for chunk in chunks(documents, _DOCUMENTS_A_CHUNK):
            with record.transaction():
                for document in chunk:
                    if producer := plan.producer(store, document):
                        store.reuse(log.run, document.id, producer)
                    else:
                        pending.append(document)
                        time_left.expect(document)
        if reused := len(documents) - len(pending):
            trace.add(Tally("reuse_results", {"documents": len(documents)}, {"reused": reused}))
        if pending:
            size = _DOCUMENTS_A_REQUEST_IN_FLIGHT * plan.llm.width if plan.llm else _DOCUMENTS_A_CHUNK
            time_left.done([])
            engine(Run(record, plan, session, trace, on_progress, time_left.done), chunks(pending, size))
    return log, reused


def results(record: Record, run: int, documents: Iterable[Document]) -> Iterator[Document]:
    """The run's results in the order of its input, with the user's corrections."""
    store, corrections = ResultStore(record), Corrections(record)
    for document in documents:
        stored = store.get(document.id, run)
        assert stored
        outcome = {key: getattr(stored.document, key) for key in ("events", "status", "error")}
        yield from corrections.apply([document.model_copy(update=outcome)])


def chunks(documents: Iterable[Document], size: int) -> Iterator[list[Document]]:
    """Of `size` documents, or fewer if they are long."""
    chunk: list[Document] = []
    characters = 0
    for document in documents:
        chunk.append(document)
        characters += len(document.text)
        if len(chunk) == size or characters >= size * _CHARACTERS_A_DOCUMENT:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
