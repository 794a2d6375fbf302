"""A scripted model behind a real loopback server, and small labelled documents for it."""

import json
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PLACES = ["Homs", "Kabul", "Sirte", "Mosul", "Goma", "Gao", "Aden", "Kunduz", "Raqqa", "Derna"]
ATTACKERS = [
    "rebels",
    "militia",
    "army",
    "gunmen",
    "pirates",
    "separatists",
    "navy",
    "raiders",
    "gang",
    "junta",
]


def attack(number, *, kind="attack", attacker=None, roles=("attacker", "place")):
    attacker, place = attacker or ATTACKERS[number % 10], PLACES[number % 10]
    arguments = [{"role": role, "text": text} for role, text in zip(roles, (attacker, place), strict=True)]
    return {
        "id": f"{kind}-{number}",
        "text": f"On day {number}, the {attacker} shelled {place}, witnesses said.",
        "events": [{"type": kind, "trigger": {"text": "shelled"}, "arguments": arguments}],
    }


def attacks(count, **options):
    return [attack(number, **options) for number in range(count)]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def values(document):
    return [(argument.role, argument.text) for event in document.events for argument in event.arguments]


@dataclass
class Raw:
    """A reply that is sent as it is."""

    content: str | None = ""
    finish_reason: str = "stop"
    status: int = 200
    tool_calls: list | None = None


@dataclass
class Wire:
    """A reply that goes wrong below the chat API. `length` is what its header promises."""

    pieces: Iterable[bytes] = ()
    length: int | None = None


@dataclass
class Asked:
    body: dict
    headers: dict = field(default_factory=dict)
    path: str = ""

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def is_writer(self):
        return self.body["messages"][0]["content"].startswith("You write guidelines")

    @property
    def is_refinement(self):
        return self.is_writer and "Rewrite the rules" in self.prompt

    @property
    def is_follow_up(self):
        """A writer's turn after it has called a tool."""
        return self.is_writer and len(self.body["messages"]) > 2

    @property
    def roles(self):
        return re.findall(r"(?:Give its|rules for:?) (.+?)(?:\.| so that)", self.prompt)[-1].split(", ")

    @property
    def text(self):
        return re.search(r"Text: (.*)", self.prompt)[1]

    def rules(self, **levels):
        written = {"semantics": "Who or where.", "validity": "It must be stated.", "span": "A phrase."}
        if self.is_follow_up:
            return call("submit", draft="1")
        rules = dict.fromkeys(self.roles, written | levels)
        return call("try_draft", rules=rules) if "Call one of" in self.prompt else rules


def call(tool, **arguments):
    return {"call": {"tool": tool, **arguments}}


def careless(asked):
    """Finds the right entities, but keeps the attacker's article."""
    if asked.is_writer:
        return asked.rules()
    found = re.search(r", (the .+?) shelled (\w+)", asked.text)
    return {role: [found[2] if role == "place" else found[1]] for role in asked.roles}


def teachable(asked):
    """Takes the witnesses for the attacker, until a refinement tells it otherwise."""
    if asked.is_writer:
        return asked.rules(validity="Never a reporter.") if asked.is_refinement else asked.rules()
    return careless(asked) | ({} if "Never a reporter" in asked.prompt else {"attacker": ["witnesses"]})


def line_by_line(model):
    """As llama-server does, it goes on with a begun reply, and repeats the beginning."""

    def answer(asked):
        *question, last = asked.body["messages"]
        if last["role"] == "user":
            return model(asked)
        role = last["content"].split("\n")[-1].removesuffix(":")
        return Raw(f"{last['content']} {' | '.join(model(Asked({'messages': question}))[role]) or 'none'}")

    return answer


def completion(answer):
    raw = answer if isinstance(answer, Raw) else Raw(json.dumps(answer))
    choice = {
        "index": 0,
        "finish_reason": raw.finish_reason,
        "message": {"role": "assistant", "content": raw.content, "tool_calls": raw.tool_calls},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def _ollama_reply(answer):
    [choice] = completion(answer)["choices"]
    counts = {"prompt_eval_count": 100, "eval_count": 10}
    return {"done": True, "done_reason": choice["finish_reason"], "message": choice["message"], **counts}


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model, self.asked, self.paths = careless, [], []
        self.owner = "someone"
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Tests hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def parse_request(self):
        parsed = super().parse_request()
        self.server.paths.append(self.path)
        return parsed

    def do_GET(self):
        payload = json.dumps({"data": [{"id": "m", "owned_by": self.server.owner}]})
        self._send(200 if self.path == "/v1/models" else 404, [payload.encode()], len(payload))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = Asked(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        self.server.asked.append(asked)
        answer = self.server.model(asked)
        if isinstance(answer, Wire):
            return self._send(200, answer.pieces, answer.length)
        status = answer.status if isinstance(answer, Raw) else 200
        form = _ollama_reply if self.path.endswith("/api/chat") else completion
        payload = json.dumps(form(answer) if status == 200 else {"error": {"message": answer.content}})
        return self._send(status, [payload.encode()], len(payload))

    def _send(self, status, pieces, length):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        if length:
            self.send_header("content-length", str(length))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.writelines(pieces)

    def log_message(self, *_):
        pass
