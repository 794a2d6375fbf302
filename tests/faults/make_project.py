"""Makes a format's fixture. Run it with that format's code: `python make_project.py format-N`."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1]))

from scripted import Server, attack, attacks, teachable, write_jsonl

from rolecall import BudgetReached, Llm, Project


def fill(project, llm):
    project.optimize(attacks(5), llm=llm, mile=False)
    project.rules.edit("attack", "place", span="Only the town.")
    project.rules.lock("attack", "place")
    inputs = write_jsonl(Path("in.jsonl"), [attack(number) for number in range(10, 14)])
    project.extract(inputs, out="out.jsonl")
    if hasattr(project, "review"):
        project.review.edit("attack-11").accept()
    with suppress(BudgetReached):
        project.optimize(attacks(3, kind="raid"), mile=False, max_tokens=100)
    seen = {
        "history": [version.model_dump(mode="json") for version in project.rules.history()],
        "steps": [[step.node, step.summary, step.usage.calls] for step in project.trace(1)],
    }
    Path("seen.json").write_text(json.dumps(seen, indent=1))


if __name__ == "__main__":
    target = Path(__file__).resolve().parent / "projects" / sys.argv[1]
    with TemporaryDirectory() as folder, TemporaryDirectory() as user, Server() as server:
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"], server.model = user, teachable
        with Project() as project:
            fill(project, Llm(spec="vllm:scripted", base_url=server.url))
        for padded in Path().rglob("*.bin"):  # In format 1 these hold whatever was in memory.
            padded.write_bytes(bytes(padded.stat().st_size))
        shutil.make_archive(str(target), "xztar", folder)
