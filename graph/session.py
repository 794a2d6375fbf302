"""One run's log, LLM clients and budget, from its start to however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from langsmith import tracing_context

from rolecall.agents.llm.batch import write_requests
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.client import Client, Meter
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import RunFailed, WaitingForBatch
from rolecall.memory.calls import CallCache
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog


@dataclass
class Session:
    meter: Meter
    clients: list[Client] = field(default_factory=list)

    @property
    def log(self) -> RunLog:
        return self.meter.log

    def client(self, llm: Llm) -> Client:
        """One for each LLM, so that a model in two jobs loads once."""
        if not any(client.llm == llm for client in self.clients):
            self.clients.append(Client(llm, self.meter))
        return next(client for client in self.clients if client.llm == llm)


@contextmanager
def open_session(record: Record, log: RunLog, budget: Budget) -> Iterator[Session]:
    log.mark("running")
    cache = CallCache(record)
    session = Session(Meter(log, cache, budget, waiting={}))
    requests = record.folder / "batch" / "requests.jsonl"
    try:
        # A tracing variable left in the environment would upload the documents.
        with tracing_context(enabled=False):
            yield session
    except WaitingForBatch:
        write_requests(requests, session.meter.waiting, cache)
        log.mark("waiting")
        raise WaitingForBatch(
            f"{len(session.meter.waiting)} requests are in {requests}. Have them answered, "
            "run `batch import ANSWERS`, then run this command again."
        ) from None
    except RunFailed:
        cache.expire_rejected(log.run)
        log.mark("failed")
        raise
    except BaseException:
        log.mark("stopped")
        raise
    else:
        cache.expire_rejected(log.run)
        log.mark("done")
        if any(client.llm.provider == "batch" for client in session.clients):
            requests.unlink(missing_ok=True)
    finally:
        for client in session.clients:
            client.close()
