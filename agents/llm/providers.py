"""The `--llm` forms, and what each provider can do."""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from rolecall.agents.llm.messages import Request, bounded
from rolecall.agents.llm.tool_format import native_tools
from rolecall.core.hub import model_identity

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


@dataclass(frozen=True)
class Profile:
    base_url: str | None = None
    key_variable: str = ""
    """The only environment variable whose key this provider is ever sent."""
    hosted: bool = False
    """A paid service: it needs a key, and has list prices."""
    output: Literal["json_schema", "json_object"] | None = "json_schema"
    native_tools: bool = False
    """It can be made to call a tool with no set-up. The others choose one through `output`."""
    holds_lengths: bool = False
    """It enforces a schema's `maxItems` and `maxLength`, which some others refuse."""
    cap_field: str = "max_tokens"
    reasoning_tokens: int = 0
    """Added to the cap where hidden reasoning may count against it."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    context: int | None = None
    """What the server's context holds unless it is told otherwise, where that is small."""
    timeout: float = 600
    concurrency: int = 8
    window: int = 150
    demonstrations: bool = True
    """The default local model gains nothing from labelled events in its prompt."""


_OPENAI: dict[str, Any] = {"cap_field": "max_completion_tokens", "reasoning_tokens": 4096}
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}

PROFILES = {
    "local": Profile(concurrency=1, window=22, demonstrations=False),
    "batch": Profile(**_OPENAI),
    "openai": Profile(
        "https://api.openai.com/v1", "OPENAI_API_KEY", hosted=True, native_tools=True, **_OPENAI
    ),
    "azure": Profile(None, "AZURE_OPENAI_API_KEY", hosted=True, native_tools=True, **_OPENAI),
    "deepseek": Profile(
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        hosted=True,
        native_tools=True,
        output="json_object",
        extra_body={"thinking": {"type": "disabled"}},
    ),
    "vllm": Profile("http://127.0.0.1:8000/v1", "VLLM_API_KEY", extra_body=_NO_THINKING, concurrency=32),
    "ollama": Profile(
        "http://127.0.0.1:11434/v1",
        "OLLAMA_API_KEY",
        context=4096,
        concurrency=1,
    ),
    "llamacpp": Profile(
        "http://127.0.0.1:8080/v1",
        "LLAMA_API_KEY",
        holds_lengths=True,
        extra_body=_NO_THINKING,
        concurrency=1,
    ),
    "compatible": Profile(None, "ROLECALL_API_KEY", output=None, concurrency=4),
}


class Llm(BaseModel):
    """A choice of LLM. A project remembers it, so it never holds a key."""

    model_config = ConfigDict(extra="forbid")

    spec: str = "local"
    """`local[:HUB_ID]`, or `PROVIDER:MODEL`."""
    base_url: str | None = None
    window: int | None = Field(None, ge=1)
    """Words that the model reads on each side of a trigger."""
    demonstrations: bool | None = None
    """Whether a type's labelled events go in the prompt. A small model may gain nothing from them."""
    context: int | None = Field(None, ge=256)
    """Tokens that the model's context holds."""
    timeout: float | None = Field(None, gt=0)
    concurrency: int | None = Field(None, ge=1)
    price: tuple[float, float] | None = None
    """US dollars for a million input tokens, and for a million output tokens."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.provider not in PROFILES or not self.model:
            forms = ", ".join(f"{name}:MODEL" for name in PROFILES if name != "local")
            raise ValueError(f"{self.spec!r} is not an LLM. Use local, local:HUB_ID, {forms}")
        if not self.is_remote:
            if self.base_url:
                raise ValueError(f"{self.provider} takes no base URL")
            return self
        address = urlsplit(self.address)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"{self.spec} needs a base URL that starts with http:// or https://")
        if address.password or address.query:
            raise ValueError(
                f"a base URL is stored, so it may hold no secret. Set {self.profile.key_variable}"
            )
        return self

    @property
    def provider(self) -> str:
        return self.spec.partition(":")[0].lower()

    @property
    def model(self) -> str:
        return self.spec.partition(":")[2] or (DEFAULT_LOCAL_MODEL if self.provider == "local" else "")

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def profile(self) -> Profile:
        return PROFILES[self.provider]

    @property
    def is_remote(self) -> bool:
        return self.provider not in ("local", "batch")

    @property
    def address(self) -> str:
        if self.provider == "azure":
            endpoint = (self.base_url or os.environ.get("AZURE_OPENAI_ENDPOINT", "")).rstrip("/")
            return endpoint if urlsplit(endpoint).path else f"{endpoint}/openai/v1"
        return (self.base_url or self.profile.base_url or "").rstrip("/")

    @property
    def radius(self) -> int:
        return self.window or self.profile.window

    @property
    def shows_labels(self) -> bool:
        return self.profile.demonstrations if self.demonstrations is None else self.demonstrations

    @property
    def width(self) -> int:
        """Requests in flight at once."""
        return 1 if self.provider == "local" else self.concurrency or self.profile.concurrency

    def room(self, request: Request) -> float:
        """Roughly how many more tokens the context would hold, after this request and its reply."""
        return (
            (self.context or self.profile.context or math.inf) - request.estimated_tokens - request.max_tokens
        )

    def tools(self, request: Request) -> list[dict[str, Any]]:
        return native_tools(request) if self.profile.native_tools else []

    @property
    def identity(self) -> list[str]:
        """What, besides the request, decides the reply."""
        name = f"local:{model_identity(self.model)}" if self.provider == "local" else self.name
        return [name, self.address]

    def options(self, request: Request) -> dict[str, Any]:
        """The chat completion's body, apart from the model and the messages."""
        profile = self.profile
        body = {profile.cap_field: request.max_tokens + profile.reasoning_tokens, **profile.extra_body}
        # OpenAI's reasoning models refuse a temperature, and an Azure deployment's name hides its model.
        if not (self.provider == "azure" or re.match(r"o\d|gpt-[5-9]", self.model)):
            body["temperature"] = 0
        if self.provider == "ollama" and self.context:
            body["options"] = {"num_ctx": self.context}
        if tools := self.tools(request):
            body |= {"tools": tools, "tool_choice": "required"}
        elif profile.output == "json_schema":
            shape = bounded(request.shape) if profile.holds_lengths else request.shape
            schema = {"name": "answer", "strict": True, "schema": shape}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif profile.output:
            body["response_format"] = {"type": profile.output}
        return body
