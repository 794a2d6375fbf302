"""Carries chat completions over Ollama's own API. Its OpenAI-style API cuts a long prompt in silence."""

import json
from typing import Any

import httpx2


class OllamaClient(httpx2.Client):
    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        path = request.url.path.removesuffix("/chat/completions").removesuffix("/v1") + "/api/chat"
        body = _native(json.loads(request.content))
        native = self.build_request(
            "POST", request.url.copy_with(path=path), json=body, extensions=request.extensions
        )
        response = super().send(native, **options)
        answer = (
            _completion(response.json()) if response.is_success else {"error": {"message": response.text}}
        )
        waits = {name: value for name, value in response.headers.items() if name.startswith("retry-after")}
        return httpx2.Response(response.status_code, json=answer, headers=waits, request=request)


def _native(body: dict[str, Any]) -> dict[str, Any]:
    return {
        "model": body["model"],
        "messages": body["messages"],
        "format": body["response_format"]["json_schema"]["schema"],
        "options": {"temperature": 0, "num_predict": body["max_tokens"], **body.get("options", {})},
        **dict.fromkeys(("stream", "think", "truncate", "shift"), False),
    }


def _completion(reply: dict[str, Any]) -> dict[str, Any]:
    read, written = reply.get("prompt_eval_count", 0), reply.get("eval_count", 0)
    message = {"role": "assistant", "content": reply["message"]["content"]}
    return {
        "model": reply.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": reply.get("done_reason")}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
