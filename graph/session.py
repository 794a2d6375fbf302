"""One run's log, LLM clients and budget, from its start to however it ends."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal, Self

from langsmith import tracing_context

from rolecall.agents.llm.batch import write_requests
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.client import Client, Meter
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import RolecallError, RunFailed, WaitingForBatch
from rolecall.memory.calls import CallCache
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog


class Session:
    def __init__(self, record: Record, log: RunLog, budget: Budget) -> None:
        self.log, self.meter = log, Meter(log, CallCache(record), budget, waiting={})
        self._record, self._requests = record, record.folder / "batch" / "requests.jsonl"
        self._clients: list[Client] = []

    def client(self, llm: Llm) -> Client:
        """One for each LLM, so that a model in two jobs loads once."""
        if llm.provider == "batch":
            self._record.require_inside(self._requests.parent.name)
        if not any(client.llm == llm for client in self._clients):
            self._clients.append(Client(llm, self.meter))
        return next(client for client in self._clients if client.llm == llm)

    def close(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def end(self, status: Literal["done", "failed"]) -> None:
        with self.meter.cache.transaction():
            self.meter.cache.expire_rejected(self.log.run)
            self.log.mark(status)

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Marks the run by how this ends. After a failure, the next use gets new clients."""
        log, cache, waiting = self.log, self.meter.cache, self.meter.waiting
        log.mark("running")
        waiting.clear()
        try:
            # A tracing variable left in the environment would upload the documents.
            with tracing_context(enabled=False):
                yield self
        except BaseException as error:
            self.close()
            if isinstance(error, WaitingForBatch):
                write_requests(self._requests, waiting, cache)
                log.mark("waiting")
                raise WaitingForBatch(
                    f"{len(waiting)} requests are in {self._requests}. Have them answered, "
                    "run `batch import ANSWERS`, then run this command again."
                ) from None
            if isinstance(error, RunFailed):
                self.end("failed")
            else:
                with suppress(RolecallError):  # Whatever stopped the run may stop this too.
                    log.mark("stopped")
            raise
        self.end("done")
        if any(client.llm.provider == "batch" for client in self._clients):
            self._requests.unlink(missing_ok=True)


@contextmanager
def open_session(record: Record, log: RunLog, budget: Budget) -> Iterator[Session]:
    with closing(Session(record, log, budget)) as session, session.running():
        yield session
