"""An extract run's steps. The graph runs once a chunk, and each step is the sum over the chunks."""

import json
from collections import Counter
from dataclasses import dataclass, field

from rolecall.memory.runs import RunLog

_SUMMARIES = {
    "reuse_results": "{reused} documents were done already",
    "find_events": "found {events} events; {failed} documents failed",
    "mile_extract": "read {events} events",
    "infer": "read {events} events; {failed} failed; {rejected} answers were not in their document",
    "enforce_checks": "{changes} changes",
    "record_results": "{documents} documents",
}


@dataclass
class Tally:
    node: str
    input: dict[str, int] = field(default_factory=dict)
    output: dict[str, int] = field(default_factory=dict)
    seconds: float = 0


class Trace:
    def __init__(self, log: RunLog) -> None:
        self._log = log
        self._totals: dict[str, Tally] = {}

    def add(self, tally: Tally) -> None:
        total = self._totals.setdefault(tally.node, Tally(tally.node, Counter(), Counter()))
        total.input.update(tally.input)
        total.output.update(tally.output)
        total.seconds += tally.seconds
        # Steps are listed in the order that they were last written.
        for node, summary in _SUMMARIES.items():
            if step := self._totals.get(node):
                detail = json.dumps({"input": step.input, "output": step.output})
                self._log.add_step(node, None, None, summary.format_map(step.output), detail, step.seconds)
