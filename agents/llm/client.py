"""Asks an LLM many questions: cached, bounded, logged, and asked again after a bad reply."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rolecall.agents.llm.batch import BatchBackend
from rolecall.agents.llm.budget import Budget, cost_of
from rolecall.agents.llm.messages import Backend, BadReply, PromptTooLong, Reply, Request, Unanswered
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import WaitingForBatch
from rolecall.core.evidence import Failure
from rolecall.core.fingerprint import fingerprint
from rolecall.memory.calls import Call, CallCache
from rolecall.memory.runs import RunLog

ATTEMPTS = 3
_UNANSWERED_IN_A_ROW = 20

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Question(Generic[Answer]):
    request: Request
    parse: Callable[[Reply], Answer]
    """Raises `BadReply` if the reply cannot be used."""
    document: str | None = None


@dataclass(frozen=True)
class Meter:
    """What the clients of one run share."""

    log: RunLog
    cache: CallCache
    budget: Budget
    waiting: dict[str, Any]
    """Batch requests that have no answer yet."""


class Client:
    def __init__(self, llm: Llm, meter: Meter) -> None:
        meter.budget.check_priced(llm)
        self.llm, self._meter = llm, meter
        self._backend: Backend | None = None
        self._workers = ThreadPoolExecutor(llm.width)
        self._queueing, self._loading = threading.Lock(), threading.Lock()
        self._fatal: Exception | None = None
        self._unanswered = 0

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self.unload()

    def unload(self) -> None:
        """Frees a local model's memory for whatever runs next. The next call loads it again."""
        self._backend = None

    def ask(
        self, questions: Sequence[Question[Answer]], step: str, on_answer: Callable[[], None] = lambda: None
    ) -> list[Answer | Failure]:
        """Answers in the questions' order. `step` names the graph step that the calls are logged under."""
        # Queued together, one caller's prompts reach the model in a row and reuse their prefix.
        with self._queueing:
            futures = [
                self._workers.submit(self._answer, question, step, on_answer) for question in questions
            ]
        wait(futures)
        if self._fatal:
            raise self._fatal
        return [future.result() for future in futures]

    def _answer(
        self, question: Question[Answer], step: str, on_answer: Callable[[], None]
    ) -> Answer | Failure:
        try:
            answer = self._attempts(question, step)
        except Unanswered as error:
            self._unanswered += 1
            if self._unanswered >= _UNANSWERED_IN_A_ROW:
                self._fatal = error
            answer = Failure(str(error), transient=True)
        except WaitingForBatch:
            raise
        except Exception as error:
            # With a full disk, say, the calls in the queue would be paid for and lost.
            self._fatal = self._fatal or error
            raise
        on_answer()
        return answer

    def _attempts(self, question: Question[Answer], step: str) -> Answer | Failure:
        request, cache = question.request, self._meter.cache
        keys = []
        for _ in range(ATTEMPTS):
            keys.append(request_key(self.llm, request))
            reply = None
            try:
                reply = self._reply(request, keys[-1], step, question.document)
                answer = question.parse(reply)
            except PromptTooLong as error:
                return Failure(str(error))
            except BadReply as error:
                problem = str(error)
                cache.reject(keys[-1], problem)
                request = request.again(problem, longer=reply is not None and reply.finish_reason == "length")
            else:
                if len(keys) > 1:
                    cache.put(keys[0], question.request.messages, reply.model_dump_json())
                return answer
        return Failure(f"no usable reply in {ATTEMPTS} attempts: {problem}")

    def _reply(self, request: Request, key: str, step: str, document: str | None) -> Reply:
        meter, started = self._meter, time.monotonic()
        # Before the cache, which may hold what the server made of this prompt after cutting it.
        if self.llm.is_remote and self.llm.room(request) < 0:
            raise PromptTooLong(
                f"the prompt (about {request.estimated_tokens} tokens) and its reply may not fit a context "
                f"of {self.llm.context or self.llm.profile.context}. Give a larger --context"
            )
        stored = meter.cache.get(key)
        if stored:
            reply = Reply.model_validate_json(stored.reply)
        else:
            if self._fatal:
                raise self._fatal
            backend = self._load()
            with meter.budget.admit(self.llm, request.estimated_tokens):
                reply = backend.complete(request, key)
                # A server that reports no usage must not slip past the cap.
                tokens = reply.prompt_tokens + reply.output_tokens or request.estimated_tokens
                meter.budget.spend(tokens, cost_of(self.llm, reply))
            self._unanswered = 0
        call = Call(
            step=step, document=document, key=key, model=self.llm.name, cached=bool(stored and stored.counted)
        )
        if not call.cached:
            spent = reply.model_dump(include={"prompt_tokens", "cached_tokens", "output_tokens"})
            call = call.model_copy(
                update=spent | {"cost": cost_of(self.llm, reply), "seconds": time.monotonic() - started}
            )
        with meter.cache.transaction():
            if not call.cached:
                meter.cache.put(key, request.messages, reply.model_dump_json())
            meter.log.add_call(call)
        return reply

    def _load(self) -> Backend:
        """Only when the cache misses, so that a run served from the cache loads no model."""
        with self._loading:
            self._backend = self._backend or _open_backend(self.llm, self._meter)
            return self._backend


def request_key(llm: Llm, request: Request) -> str:
    """Its name in the call cache."""
    return fingerprint(
        llm.identity, {name: value for name, value in vars(request).items() if name != "for_lines"}
    )


def _open_backend(llm: Llm, meter: Meter) -> Backend:
    if llm.provider == "batch":
        return BatchBackend(llm, meter.waiting)
    if llm.provider == "local":
        from rolecall.agents.llm.local import LocalBackend

        return LocalBackend(llm.model, llm.context)
    from rolecall.agents.llm.remote import RemoteBackend

    return RemoteBackend(llm)
