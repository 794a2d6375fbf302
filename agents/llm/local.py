"""The embedded engine: ONNX Runtime, with prefix reuse and constrained greedy decoding."""

import json
import os
import re
import threading

import llguidance
import numpy as np
import onnxruntime_genai as genai
import psutil

from rolecall.agents.llm.conversion import converted_model
from rolecall.agents.llm.grammar import lark_grammar
from rolecall.agents.llm.messages import BadReply, PromptTooLong, Reply, Request

LONGEST_CONTEXT = 8192
_CONTEXT_STEP = 2048
_PREFILL_CHUNK = 256
_MOST_THREADS = 16


def _threads() -> int:
    """The engine would take half the processors, which is half the cores where each has one thread."""
    asked = os.environ.get("OMP_NUM_THREADS", "")  # Ray sets it to a worker's share.
    return int(asked) if asked.isdecimal() else min(psutil.cpu_count(logical=False) or 1, _MOST_THREADS)


class LocalBackend:
    def __init__(self, name: str, context: int | None = None) -> None:
        folder = converted_model(name, cuda=genai.is_cuda_available())
        config = json.loads((folder / "genai_config.json").read_bytes())["model"]
        vocabulary = (folder / "tokenizer.json").read_text(encoding="utf-8")
        engine = genai.Config(str(folder))
        engine.overlay(
            json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": _threads()}}}})
        )
        self._model = genai.Model(engine)
        self._chat = genai.Tokenizer(self._model)
        self._tokenizer = llguidance.LLTokenizer(vocabulary, config["vocab_size"], config["eos_token_id"])
        control = [re.escape(t["content"]) for t in json.loads(vocabulary)["added_tokens"] if t["special"]]
        self._control_token = re.compile("|".join(control) or "(?!)")
        self._context = min(config["context_length"], context or LONGEST_CONTEXT)
        self._capacity = 0
        self._read: list[int] = []
        self._lock = threading.Lock()

    def complete(self, request: Request, key: str) -> Reply:
        prompt = self._encode(request)
        room = min(request.max_tokens, self._context - len(prompt) - 1)
        if room < min(request.max_tokens, 64):
            raise PromptTooLong(f"the prompt has {len(prompt)} tokens, and the context holds {self._context}")
        with self._lock:
            reused = self._rewind(prompt, len(prompt) + room + 1)
            reply = self._generate(request, prompt[reused:], room)
        return reply.model_copy(update={"prompt_tokens": len(prompt), "cached_tokens": reused})

    def _encode(self, request: Request) -> list[int]:
        # A document that spells a control token must not end its turn.
        messages = [
            {**m, "content": self._control_token.sub(lambda t: f"{t[0][0]} {t[0][1:]}", m["content"])}
            for m in request.messages
        ]
        prompt = self._chat.apply_chat_template(json.dumps(messages), add_generation_prompt=True)
        return self._tokenizer.tokenize_str(prompt, parse_special=True)

    def _rewind(self, prompt: list[int], length: int) -> int:
        """Keeps what this prompt shares with the last one, and returns how many tokens that is."""
        if length > self._capacity:
            # The attention cache takes up to 0.4 MB a token, so it grows only when a prompt needs it.
            self._capacity = min(-(-length // _CONTEXT_STEP) * _CONTEXT_STEP, self._context)
            options = genai.GeneratorParams(self._model)
            options.set_search_options(max_length=self._capacity)
            self._generator, self._read = genai.Generator(self._model, options), []
        limit = min(len(self._read), len(prompt) - 1)
        shared = next((i for i in range(limit) if self._read[i] != prompt[i]), limit)
        if shared < len(self._read):
            self._generator.rewind_to(shared)
            del self._read[shared:]
        return shared

    def _generate(self, request: Request, unread: list[int], room: int) -> Reply:
        matcher = llguidance.LLMatcher(self._tokenizer, lark_grammar(request), log_level=0)
        written: list[int] = []
        choices = []
        while True:
            # Tokens that the grammar forces are read in one pass, not generated one by one.
            forced = matcher.compute_ff_tokens()
            matcher.consume_tokens(forced)
            written += forced
            if matcher.is_stopped() or len(written) >= room:
                break
            token, log_probability = self._choose(unread + forced, matcher)
            matcher.consume_token(token)
            start = len(self._tokenizer.decode_str(written))
            written.append(token)
            choices.append((start, len(self._tokenizer.decode_str(written)), round(log_probability, 4)))
            unread = [token]
        if matcher.is_error():
            raise BadReply(f"the answer's grammar failed: {matcher.get_error().splitlines()[0]}")
        return Reply(
            text=self._tokenizer.decode_str(written),
            finish_reason="stop" if matcher.is_stopped() else "length",
            output_tokens=len(written),
            choices=choices,
        )

    def _choose(self, unread: list[int], matcher: llguidance.LLMatcher) -> tuple[int, float]:
        for start in range(0, len(unread), _PREFILL_CHUNK):
            chunk = unread[start : start + _PREFILL_CHUNK]
            self._generator.append_tokens(chunk)
            self._read += chunk
        logits = self._generator.get_logits()[0, -1].astype(np.float32)
        allowed = np.frombuffer(matcher.compute_logit_bias(), dtype=np.uint8)[: len(logits)] > 0
        token = int(np.where(allowed, logits, -np.inf).argmax())
        # Against the whole vocabulary, so that a token the grammar imposed shows as unlikely.
        shifted = logits - logits.max()
        return token, float(shifted[token] - np.log(np.exp(shifted).sum()))
