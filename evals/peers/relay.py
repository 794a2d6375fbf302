"""A loopback relay between every system and the LLM, so that tokens and time are counted in one way."""

import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic import BaseModel

from rolecall.agents.llm.messages import token_counts
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import RolecallError
from rolecall.core.files import write_text
from rolecall.core.fingerprint import fingerprint
from rolecall.evals.peers.loopback import Headers, listening
from rolecall.evals.peers.serving import at_address

# These say nothing about the system that asked, so they stop the run and do not count against it.
_OUTAGES = (401, 403, 404, 429, 502, 503, 504)
_CAPS = ("max_tokens", "max_completion_tokens")
_KEY_HEADERS = ("authorization", "api-key")


class Call(BaseModel):
    request: str
    """A fingerprint of it."""
    reply: str
    seconds: float
    clock: float
    """How long the stage had run when the reply came."""
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int


class Stage:
    """The calls that one system makes to learn, or to extract.

    After a stop, the calls that were answered are replayed and not counted again, and the clock goes on.
    """

    def __init__(self, folder: Path, on_call: Callable[[int], None]) -> None:
        self._folder, self._on_call = folder, on_call
        self.calls = [Call.model_validate_json(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
        self._replays: dict[str, deque[str]] = defaultdict(deque)
        for call in self.calls:
            self._replays[call.request].append(call.reply)
        self._started = time.perf_counter() - (self.calls[-1].clock if self.calls else 0)
        self._refusals: dict[str, tuple[int, str]] = {}
        self._lock = threading.Lock()

    @property
    def clock(self) -> float:
        return time.perf_counter() - self._started

    def answer(self, body: dict[str, Any], send: Callable[[], tuple[int, str]]) -> tuple[int, str]:
        request, asked = fingerprint(body), self.clock
        with self._lock:
            if self._replays[request]:
                return HTTPStatus.OK, self._replays[request].popleft()
        status, reply = send()
        with self._lock:
            if status != HTTPStatus.OK:
                self._refusals[request] = status, reply
                return status, reply
            self._refusals.pop(request, None)
            usage, now = token_counts(json.loads(reply).get("usage")), self.clock
            self.calls.append(Call(request=request, reply=reply, seconds=now - asked, clock=now, **usage))
            write_text(self._folder / f"{len(self.calls):08}.json", self.calls[-1].model_dump_json())
            self._on_call(len(self.calls))
        return status, reply

    def check(self) -> None:
        for status, reply in self._refusals.values():
            if status in _OUTAGES or not self.calls:
                raise RolecallError(
                    f"The LLM's server failed ({status}): {reply[:300]}. Run this again to go on"
                )


@contextmanager
def relay(llm: Llm, stage: Stage, port: int) -> Iterator[Llm]:
    """The same LLM, at an address of its own. Each system brings the key, so the relay holds none."""
    profile = llm.profile
    on_this_machine = urlsplit(llm.address).hostname in ("localhost", "127.0.0.1", "::1")

    def send(method: str, path: str, headers: Headers, body: dict[str, Any] | None = None) -> tuple[int, str]:
        keys = {name: headers[name] for name in _KEY_HEADERS if name in headers}
        try:
            response = client.request(method, f"{llm.address}/{path}", json=body, headers=keys)
            if response.is_success:
                response.json()
        except (httpx2.HTTPError, ValueError) as error:
            return HTTPStatus.BAD_GATEWAY, json.dumps({"error": {"message": f"{llm.address}: {error}"}})
        return response.status_code, response.text

    def answer(body: dict[str, Any], headers: Headers) -> tuple[int, str]:
        # The peers do not know this provider's name for the cap, or its switch for thinking.
        body = {profile.cap_field if name in _CAPS else name: value for name, value in body.items()}
        body |= profile.extra_body
        return stage.answer(body, lambda: send("POST", "chat/completions", headers, body))

    with (
        httpx2.Client(trust_env=not on_this_machine, timeout=llm.timeout or profile.timeout) as client,
        listening(answer, port, partial(send, "GET", "models")) as address,
    ):
        yield at_address(llm, address)
    stage.check()
