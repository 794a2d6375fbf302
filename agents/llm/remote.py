"""Every server that speaks OpenAI's chat API, through langchain-openai."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langsmith import tracing_context
from pydantic import SecretStr

from rolecall.agents.llm import line_by_line
from rolecall.agents.llm.messages import BadReply, PromptTooLong, Reply, Request, Unanswered, token_counts
from rolecall.agents.llm.ollama import OllamaClient
from rolecall.agents.llm.providers import Llm
from rolecall.agents.llm.tool_format import call_text, native_messages
from rolecall.core.errors import InputError, RolecallError
from rolecall.memory.consent import without_secrets

# The only retries of a failed request. They back off, and honour Retry-After.
RETRIES = 4
_LISTING_SECONDS = 10

_OVERFLOW = re.compile(
    r"context.{0,20}(length|size|window)|too (long|many tokens)|maximum.{0,20}length", re.I
)
_BROKEN_OFF = (
    httpx2.TimeoutException,
    httpx2.RemoteProtocolError,
    httpx2.ReadError,
    httpx2.WriteError,
    httpx2.DecodingError,
)
_SHORTEST_REAL_KEY = 16
"""Local servers get keys such as "none", which a reply may hold as a word."""
_PLAIN_HEADERS = re.compile(r"host|accept.*|content-.*|connection|user-agent|x-stainless-.*")


class RemoteBackend:
    def __init__(self, llm: Llm) -> None:
        self._llm, profile = llm, llm.profile
        self._key = os.environ.get(profile.key_variable, "").strip()
        if not self._key and profile.hosted and not llm.base_url:
            raise InputError(f"{llm.name} needs a key: set {profile.key_variable}")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(
                f"{profile.key_variable} holds a line break or another character that no key has"
            )
        self._shown = without_secrets(llm.address)
        self._secrets = {self._key, *(_parts(llm.address) - _parts(self._shown))} - {""}
        self._seconds = llm.timeout or profile.timeout
        on_this_machine = urlsplit(llm.address).hostname in ("localhost", "127.0.0.1", "::1")
        self._http = (OllamaClient if llm.provider == "ollama" else httpx2.Client)(
            trust_env=not on_this_machine,
            event_hooks={"request": [self._sign], "response": [self._receive]},
        )
        self._chat = ChatOpenAI(
            model=llm.model,
            base_url=llm.address,
            api_key=SecretStr(self._key or "none"),
            openai_proxy=None,
            timeout=self._seconds,
            max_retries=RETRIES,
            use_responses_api=False,
            cache=False,
            http_client=self._http,
        )

    def _sign(self, request: httpx2.Request) -> None:
        """The OpenAI client adds headers from the environment, which are for OpenAI alone."""
        if self._llm.provider == "openai":
            return
        for name in [name for name in request.headers if not _PLAIN_HEADERS.fullmatch(name)]:
            del request.headers[name]
        request.headers["authorization"] = f"Bearer {self._key or 'none'}"
        if self._llm.provider == "azure" and self._key:
            request.headers["api-key"] = self._key

    def _receive(self, response: httpx2.Response) -> None:
        """Has the OpenAI client retry a body that is cut off, empty or endless, as it does a 502."""
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Timed(response.stream, self._seconds)
        body = response.read()
        if response.is_success and not _is_completion(body):
            response.status_code = 502

    def complete(self, request: Request, key: str) -> Reply:
        context = self._llm.context or self._llm.profile.context
        reply = self._ask(request)
        if (
            context
            and request.estimated_tokens > 2000
            and 0 < reply.prompt_tokens < request.estimated_tokens / 2.2
        ):
            raise PromptTooLong(
                f"the server read only {reply.prompt_tokens} tokens; raise its context length"
            )
        return reply

    @cached_property
    def _continues_replies(self) -> bool:
        """llama-server does. Other servers that wrap llama.cpp would start a reply of their own."""
        if self._llm.provider == "llamacpp":
            with suppress(httpx2.HTTPError, ValueError, TypeError, LookupError):
                listing = self._http.get(f"{self._llm.address}/models", timeout=_LISTING_SECONDS).json()
                return bool(listing["data"][0]["owned_by"] == "llamacpp")
        return False

    def _ask(self, request: Request) -> Reply:
        options = self._llm.options(request)
        if line_by_line.suits(request) and self._continues_replies:
            with suppress(RolecallError):  # It refuses to go on with some chat templates.
                if reply := line_by_line.ask(request, options, self._send):
                    return reply
            self._continues_replies = False
        messages = native_messages(request.messages) if "tools" in options else request.messages
        return self._send(messages, options)

    def _send(self, messages: list[dict[str, Any]], options: dict[str, Any]) -> Reply:
        try:
            # In extra_body the options go out unchanged, and a cut-off reply comes back instead of raising.
            with tracing_context(enabled=False):  # A worker thread does not inherit the session's.
                return self._reply(self._chat.invoke(messages, extra_body=options))
        except (openai.APIError, ContextOverflowError) as error:
            raise self._explain(error) from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise Unanswered(self._report("did not send a chat completion", error)) from None

    def _reply(self, message: AIMessage) -> Reply:
        metadata = message.response_metadata
        refused, ending = message.additional_kwargs.get("refusal"), metadata.get("finish_reason")
        text = next((call_text(call["name"], call["args"]) for call in message.tool_calls), message.text)
        return Reply(
            text=self._masked(text, _SHORTEST_REAL_KEY),
            finish_reason="refusal" if refused else "stop" if ending in (None, "", "tool_calls") else ending,
            **token_counts(metadata.get("token_usage")),
        )

    def _explain(self, error: Exception) -> Exception:
        status = getattr(error, "status_code", None)
        if (
            isinstance(error, ContextOverflowError)
            or status == 413
            or (status == 400 and _OVERFLOW.search(_said(error)))
        ):
            report = self._report("found the prompt too long", error)
            return PromptTooLong(f"{report}. Give a larger --context, or a smaller --window")
        if status == 400 and getattr(error, "code", None) == "content_filter":
            return BadReply("it was refused by a content filter")
        if _broke_off(error) or status in (408, 409, 429) or (status or 0) >= 500:
            return Unanswered(self._report(f"failed {RETRIES + 1} times", error))
        if status in (401, 403):
            return RolecallError(self._report(f"refused the key in {self._llm.profile.key_variable}", error))
        return RolecallError(self._report("refused the request" if status else "could not be reached", error))

    def _report(self, what: str, error: Exception) -> str:
        return f"{self._llm.name} at {self._shown} {what}: {self._masked(_said(error))[:300]}"

    def _masked(self, text: str, shortest: int = 0) -> str:
        """A server may echo a key, and what it says is stored."""
        for secret in self._secrets:
            text = text.replace(secret, "***") if len(secret) >= shortest else text
        return text


class _Timed(httpx2.SyncByteStream):
    """The client's timeout is for each read, so a server that keeps sending blanks would never meet it."""

    def __init__(self, stream: httpx2.SyncByteStream, seconds: float) -> None:
        self._stream, self._deadline = stream, time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the reply did not end")
            yield piece

    def close(self) -> None:
        self._stream.close()


def _said(error: Exception) -> str:
    """The OpenAI client leaves out an error that the server gave as a bare string."""
    body = getattr(error, "body", None)
    return f"{error} {body}" if isinstance(body, str) and body not in str(error) else str(error)


def _broke_off(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, _BROKEN_OFF) or _broke_off(error.__cause__))


def _is_completion(body: bytes) -> bool:
    try:
        reply = json.loads(body)
        if "done" in reply:  # Ollama's own form.
            return reply["done"] is True and isinstance(reply["message"]["content"], str)
        return isinstance(reply["choices"][0]["message"], dict)
    except (ValueError, TypeError, LookupError, RecursionError):
        return False


def _parts(address: str) -> set[str]:
    return set(re.split("[/@#]", address))
