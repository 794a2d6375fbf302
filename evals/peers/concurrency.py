"""How near `extract` comes to the ideal time against a server that takes a fixed time a call."""

import json
import tempfile
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rolecall.core.documents import mentions
from rolecall.core.files import write_text
from rolecall.core.formats import read_results
from rolecall.evals.mile_bench import measure
from rolecall.evals.peers.loopback import Headers, completion, listening

_SCHEMA = "types:\n  attack:\n    roles: [attacker, place]\n"
_REPLY = completion({"attacker": ["rebels"], "place": ["Homs"]})


class Throughput(BaseModel):
    events: int
    """Those that came back with their arguments."""
    calls: int
    seconds: float
    """For the whole command: starting Python and writing the results count."""
    ideal_seconds: float
    ratio: float


def run(events: int, concurrency: int, delay: float) -> Throughput:
    calls: list[None] = []

    def answer(body: dict[str, Any], headers: Headers) -> tuple[int, str]:
        calls.append(None)
        time.sleep(delay)
        return HTTPStatus.OK, _REPLY

    with tempfile.TemporaryDirectory() as scratch, listening(answer) as address:
        inputs, schema, out = (Path(scratch, name) for name in ("in.jsonl", "schema.yaml", "out.jsonl"))
        write_text(inputs, "".join(json.dumps(_report(number)) + "\n" for number in range(events)))
        write_text(schema, _SCHEMA)
        files = ["--schema", str(schema), "--out", str(out), "--project", str(Path(scratch, "project"))]
        server = ["--llm", "vllm:fixed-delay", "--base-url", address, "--concurrency", str(concurrency)]
        seconds = measure("-m", "rolecall", "extract", inputs, *files, *server).seconds
        filled = sum(bool(mention.event.arguments) for mention in mentions(read_results(out)))
    ideal = max(events / concurrency, 1) * delay
    return Throughput(
        events=filled,
        calls=len(calls),
        seconds=round(seconds, 2),
        ideal_seconds=ideal,
        ratio=round(seconds / ideal, 3),
    )


def _report(number: int) -> dict[str, Any]:
    """Each differs, so that no call is answered from the cache."""
    text = f"On day {number}, rebels shelled Homs."
    return {"id": str(number), "text": text, "events": [{"type": "attack", "trigger": "shelled"}]}
