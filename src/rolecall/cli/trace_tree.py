"""A run's steps as a tree: round, then event type, then node."""

import json
import textwrap
from collections.abc import Sequence

from rich.text import Text
from rich.tree import Tree

from rolecall.cli.display import printable
from rolecall.memory.runs import Step

_SHORT = 140


def tree(steps: Sequence[Step], *, full: bool) -> Tree:
    def line(name: str, value: object) -> Text:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return Text.assemble((f"{name} ", "dim"), printable(text if full else textwrap.shorten(text, _SHORT)))

    root = Tree(Text(f"Run {steps[0].run}", "bold"))
    groups: dict[tuple[str, ...], Tree] = {(): root}
    for step in steps:
        path: tuple[str, ...] = ()
        for name in filter(None, [None if step.round is None else f"round {step.round}", step.type]):
            if (*path, name) not in groups:
                groups[*path, name] = groups[path].add(Text(printable(name), "bold"))
            path = (*path, name)
        calls = f", {step.usage.calls} calls, {step.usage.tokens:,} tokens" if step.usage.calls else ""
        cached = f", {step.usage.cache_hits} from the cache" if step.usage.cache_hits else ""
        cost = (f" ({step.seconds:.1f} s{calls}{cached})", "dim")
        node = groups[path].add(Text.assemble((step.node, "cyan"), f": {printable(step.summary)}", cost))
        if step.input:
            node.add(line("in", step.input))
        for call in step.tools:
            node.add(line(f"tool {call.tool}", call.arguments or "")).add(line("gave", call.result))
        for exchange in step.calls:
            asked = node.add(line("call", " ".join(filter(None, [exchange.model, exchange.document]))))
            for message in [*exchange.messages, {"role": "reply", "content": exchange.reply or ""}]:
                asked.add(Text.assemble((f"{message['role']} ", "dim"), printable(message["content"])))
        if step.output:
            node.add(line("out", step.output))
    return root
