"""Checks of what a project holds."""

from collections.abc import Iterator

from rolecall import sharing
from rolecall.core.errors import InputError
from rolecall.doctor.finding import Finding, attempt, failed, ok, warning
from rolecall.graph.strategy import Strategy, mile_folder
from rolecall.memory.embedding import cached_files
from rolecall.memory.record import Record
from rolecall.memory.rule_index import FOLDER, RuleIndex
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog


def findings(record: Record) -> Iterator[Finding]:
    rules = len(RuleStore(record).current())
    try:
        record.require_writable()
    except InputError:
        yield warning("project", f"{record.folder} is read-only", "To change it, work on a copy")
    else:
        yield ok("project", f"{record.folder} is whole, and has {rules} rules")
        if rules and cached_files():
            fix = f"Delete {record.folder / FOLDER}. It is built again from the project"
            yield attempt("rule memory", lambda: _index(record), fix)
    yield from _unfinished(record)
    if Strategy.of(record).types:
        yield _trained_model(record)
    if sharing.is_on(record):
        fix = "Start the server, name it with `rules share --chroma-url URL`, or run `rules share --stop`"
        yield attempt("team's rule memory", lambda: _team(record), fix)


def _index(record: Record) -> str:
    RuleIndex(record).sync()
    return "The Chroma index holds the current rules"


def _unfinished(record: Record) -> Iterator[Finding]:
    latest = {run.kind: run for run in reversed(RunLog.all(record))}
    for run in (run for kind, run in latest.items() if kind in ("optimize", "extract")):
        if run.status == "waiting":
            fix = "Run `batch import ANSWERS`, then the same command again"
            yield warning("runs", f"{run.kind} (run {run.id}) is waiting for a batch", fix)
        elif run.status != "done":
            fix = "Unless it is still running, run the same command again. Finished calls are kept"
            yield warning("runs", f"{run.kind} (run {run.id}) has not finished", fix)


def _trained_model(record: Record) -> Finding:
    from rolecall.mile.storage import intact_manifest

    folder = mile_folder(record.folder)
    if manifest := intact_manifest(folder):
        return ok("trained model", f"MILE is whole, and was trained on {manifest.report.events} events")
    return failed("trained model", f"{folder} is missing or damaged", "Run `rolecall mile train LABELS`")


def _team(record: Record) -> str:
    team = sharing.team_of(record)
    assert team
    team.check()
    return f"Chroma answers at {team.name}"
