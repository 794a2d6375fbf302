"""Times each command, and the API calls that have none, on a project that it builds.

An instant stand-in answers for the LLM, so the figures are Rolecall's own work.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import rolecall
from rolecall.agents.llm.messages import QUOTES
from rolecall.evals.peers.loopback import listening

COMMANDS = """
--help
init starter
convert labels.jsonl --out labels.xlsx
optimize labels.jsonl --no-mile --llm vllm:instant --base-url {url}
trace
optimize labels.jsonl --no-mile
extract inputs.jsonl --with llm --dry-run
extract inputs.jsonl --with llm --out results.jsonl
extract inputs.jsonl --with llm --out again.jsonl
evaluate inputs.jsonl results.jsonl
trace
trace --runs
why {document} {role}
why {document} {role} --test
chat Which?
rules show
rules diff
rules export --out rules.yaml
rules import rules.yaml
rules lock {type} --unlock
rules search attacker
audit --json
audit --sheet audit.xlsx
review export reviewed.jsonl
review export reviewed.xlsx
ui --no-browser
doctor
rules edit {type} {role} --span Short.
review learn --no-mile --limit 10
extract inputs.jsonl --with llm --llm batch:instant --out batched.jsonl
batch import answers.jsonl
"""
WITH_MILE = """
extract few.jsonl --with mile --out few-results.jsonl
mile add few.jsonl
"""
CALLS = """
project.review.documents()
project.review.documents('the')
project.review.counts()
project.review.label_next()
project.review.document(document)
project.review.edit(document).accept()
project.review.undo()
project.review.labels()
project.review.learning_plan()
project.rules.history()
project.runs()
project.trace(prompts=True)
"""


def stand_in(body: dict[str, Any], _: object) -> tuple[int, str]:
    """Gives the shape that is asked for, with the text's first name as every value."""
    names = re.findall(r"[A-Z][a-z]{3,}", body["messages"][-1]["content"].rpartition("Text: ")[2])

    def fill(shape: dict[str, Any]) -> object:
        if "anyOf" in shape:
            return fill(shape["anyOf"][-1])
        if shape["type"] == "object":
            return {key: fill(inner) for key, inner in shape["properties"].items()}
        if shape["type"] == "array":
            return names[:1] if shape == QUOTES else []
        return shape.get("enum", ["As the text states it."])[0]

    answer = json.dumps(fill(body["response_format"]["json_schema"]["schema"]))
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
    return 200, json.dumps({"choices": [choice]})


def answer_batch() -> None:
    with (
        Path("rolecall-project/batch/requests.jsonl").open() as requests,
        Path("answers.jsonl").open("w") as out,
    ):
        for request in map(json.loads, requests):
            response = {"status_code": 200, "body": json.loads(stand_in(request["body"], None)[1])}
            print(json.dumps({"custom_id": request["custom_id"], "response": response}), file=out)


def time_command(line: str) -> None:
    """`ui` is timed until it prints its link."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-P", "-m", "rolecall", *line.split()]
    is_server = line.startswith("ui")
    with (
        Path("errors.txt").open("w") as errors,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        process.stdout.readline() if is_server else process.stdout.read()
        if is_server:
            process.terminate()
    after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    failed = process.returncode not in (0, 3) and not is_server
    problem = Path("errors.txt").read_text().strip().rpartition("\n")[2] if failed else ""
    report(line, seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, problem)


def report(what: str, seconds: float, processor: float, problem: str = "") -> None:
    print(f"{seconds:7.2f} {processor:7.2f}  {what}  {problem}", flush=True)


def main(
    labels: Annotated[Path, typer.Argument()] = rolecall.EXAMPLE / "labels.jsonl",
    documents: Annotated[
        int, typer.Option(help="How many inputs to make, by repeating the labelled ones.")
    ] = 10,
    trained: Annotated[
        Path | None, typer.Option(help="A project with MILE, to start from a copy of.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder to work in, and to keep.")] = None,
) -> None:
    labels, trained = labels.resolve(), trained and trained.resolve()
    with TemporaryDirectory() as scratch, listening(stand_in) as url:
        (folder := keep or Path(scratch, "work")).mkdir()
        os.chdir(folder)
        if trained:
            shutil.copytree(trained, "rolecall-project")
        known = [d for d in rolecall.convert(labels, "labels.jsonl") if d.events and d.events[0].arguments]
        copies = [
            d.to_json() | {"id": f"copy-{number}"} for number, d in enumerate(islice(cycle(known), documents))
        ]
        for name, part in (("inputs", copies), ("few", copies[:10])):
            Path(f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in part))
        event = known[0].events[0]
        names = {"url": url, "document": "copy-0", "type": event.type, "role": event.arguments[0].role}
        print(f"   wall     CPU  seconds; load {os.getloadavg()[0]:.1f}")
        for line in filter(None, (COMMANDS + (WITH_MILE if trained else "")).splitlines()):
            if line.startswith("batch import"):
                answer_batch()
            time_command(line.format(**names))
        with rolecall.Project() as project:
            for call in CALLS.split("\n")[1:-1]:
                started, used = time.perf_counter(), time.process_time()
                eval(call, {"project": project, **names})
                report(call, time.perf_counter() - started, time.process_time() - used)
        print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    typer.run(main)
