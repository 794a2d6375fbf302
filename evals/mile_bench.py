"""Trains MILE and its plain baselines on RAMS, and measures them as a user would run them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from rolecall.core.documents import Document
from rolecall.core.errors import InputError, RolecallError
from rolecall.core.evaluation import evaluate
from rolecall.core.formats import read_labels, read_results, write_documents
from rolecall.core.scoring import Score
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog

LABELS = "train_645.textee.jsonl"


class System(NamedTuple):
    preset: str
    changes: Mapping[str, str] = {}


SYSTEMS = {
    "fast": System("fast"),
    "plain-pointer": System("plain-pointer"),
    "plain-generate": System("plain-generate"),
    "fast+retrieval": System("fast", {"retrieval": "true"}),
    "plain-pointer+retrieval": System("plain-pointer", {"retrieval": "true"}),
    "plain-generate+retrieval": System("plain-generate", {"retrieval": "true"}),
    "accurate": System("accurate"),
}
DEFAULT_SYSTEMS = ("fast", "plain-pointer", "plain-generate")

# This package sits below the API, so it reaches the API as a user's script would.
_API_SCRIPT = """
import sys
from pathlib import Path
import rolecall
project, events, out = map(Path, sys.argv[1:])
with rolecall.Project(project) as opened:
    opened.extract(events, using="mile", out=out)
"""


class Row(BaseModel):
    system: str
    through: Literal["cli", "api"]
    """How the events were extracted. Each system is trained once, by the command."""
    events: int
    arg_c: Score
    training_seconds: float
    training_peak_mb: int
    predictions_per_second: float
    """Events a second once the model is loaded, from the run's trace."""
    events_per_second: float
    """Over the whole process: starting Python, loading the model and writing the results count."""
    peak_mb: int


class Measured(NamedTuple):
    stdout: str
    seconds: float
    peak_mb: int


class Trained(BaseModel):
    seconds: float
    peak_mb: int


def run(
    data: Path,
    systems: Sequence[str] = DEFAULT_SYSTEMS,
    *,
    split: str = "test",
    labels: str = LABELS,
    limit: int | None = None,
    through: Sequence[Literal["cli", "api"]] = ("cli", "api"),
    keep: Path | None = None,
    on_progress: Callable[[int, int, str], None] = lambda done, total, note: None,
) -> list[Row]:
    """One row for each system and way of calling it.

    `data` is the RAMS folder, which holds `labels` and `{split}.jsonlines`. Trained models are left in
    `keep`, if it is given, and a later run uses them again.
    """
    if unknown := [name for name in systems if name not in SYSTEMS]:
        raise InputError(f"no system is named {unknown[0]!r}; choose from {', '.join(SYSTEMS)}")
    if not hasattr(os, "wait4"):
        raise RolecallError("this benchmark measures memory with wait4, which needs Linux or macOS")
    read_labels(data / labels)
    gold = read_labels(data / f"{split}.jsonlines")[:limit]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        events = Path(scratch, "events.jsonl")
        write_documents(events, gold)
        for number, name in enumerate(systems):
            project = (keep or Path(scratch)) / f"{name}-{Path(labels).stem}"
            on_progress(number, len(systems), f"training {name}")
            trained = _train(SYSTEMS[name], data / labels, project)
            for way in through:
                on_progress(number, len(systems), f"extracting with {name} ({way})")
                with tempfile.TemporaryDirectory() as fresh:  # A project would reuse its earlier results.
                    copy = shutil.copytree(project, Path(fresh, "project"))
                    rows.append(_extract(name, way, copy, events, gold, trained))
    on_progress(len(systems), len(systems), "done")
    return rows


def _train(system: System, labels: Path, project: Path) -> Trained:
    changes = [part for key, value in system.changes.items() for part in ("--set", f"{key}={value}")]
    options = ["--preset", system.preset, *changes, "--project", str(project), "--json"]
    measured = measure("-m", "rolecall", "mile", "train", labels, *options)
    trained = Trained(seconds=json.loads(measured.stdout)["seconds"], peak_mb=measured.peak_mb)
    # A kept model is returned at once, so the memory that it took comes from the run that trained it.
    record = project / "bench.json"
    if (
        record.exists()
        and (before := Trained.model_validate_json(record.read_bytes())).seconds == trained.seconds
    ):
        return before
    record.write_text(trained.model_dump_json(), encoding="utf-8")
    return trained


def _extract(
    name: str, way: Literal["cli", "api"], project: Path, events: Path, gold: list[Document], trained: Trained
) -> Row:
    out = events.with_name("results.jsonl")
    if way == "cli":
        measured = measure(
            "-m", "rolecall", "extract", events, "--with", "mile", "--project", project, "--out", out
        )
    else:
        measured = measure("-c", _API_SCRIPT, project, events, out)
    scores = evaluate(gold, read_results(out))
    with closing(Record(project)) as record:
        predicting = next(
            step.seconds for step in RunLog.find(record, None).steps() if step.node == "mile_extract"
        )
    return Row(
        system=name,
        through=way,
        events=scores.events,
        arg_c=scores.arg_c,
        training_seconds=trained.seconds,
        training_peak_mb=trained.peak_mb,
        predictions_per_second=round(scores.events / predicting, 2),
        events_per_second=round(scores.events / measured.seconds, 2),
        peak_mb=measured.peak_mb,
    )


def measure(*arguments: str | Path) -> Measured:
    """Runs Python with these arguments in a process of its own, so that its peak memory is its own."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, *arguments], stdout=stdout, stderr=stderr) as process:
            try:
                _, status, usage = os.wait4(process.pid, 0)
            except BaseException:
                process.kill()
                raise
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if status:
            raise RolecallError(
                f"a benchmark step failed: {stderr.read().decode(errors='replace')[-500:].strip()}"
            )
        kilobytes = usage.ru_maxrss // 1024 if sys.platform == "darwin" else usage.ru_maxrss
        return Measured(stdout.read().decode(), seconds, kilobytes // 1024)
