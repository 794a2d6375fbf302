"""Starts or resumes an optimize run, and stores what it learned."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document
from rolecall.core.errors import RolecallError, WaitingForBatch
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.graph.optimize.adviser import Adviser
from rolecall.graph.optimize.examples import choose_examples, fit_to_show
from rolecall.graph.optimize.graph import STEPS_A_ROUND, build
from rolecall.graph.optimize.job import Job
from rolecall.graph.optimize.methods import METHODS
from rolecall.graph.optimize.report import OptimizeReport, report, unseen_outcomes
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.optimize.state import Branch, load, store
from rolecall.graph.progress import OnProgress
from rolecall.graph.session import open_session
from rolecall.graph.strategy import Strategy
from rolecall.memory.calls import Usage
from rolecall.memory.demonstrations import DemonstrationStore
from rolecall.memory.record import Record, faults_explained
from rolecall.memory.rule_index import RuleIndex
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog

log = logging.getLogger(__name__)

_BRANCHES_AT_ONCE = 32


def optimize(
    record: Record,
    labels: Sequence[Document],
    schema: Schema,
    settings: OptimizeSettings,
    *,
    llm: Llm,
    writer_llm: Llm,
    adviser: Adviser | None,
    budget: Budget,
    on_progress: OnProgress,
) -> OptimizeReport:
    method = METHODS[settings.method](settings)
    labelled = [mention for mention in fit_to_show(labels) if schema.types[mention.event.type].roles]
    examples = choose_examples(
        labelled, settings.examples or method.examples, settings.seed, hold_out=method.holds_out
    )
    rule_store, index = RuleStore(record), RuleIndex(record)
    task = fingerprint(
        settings,
        adviser.identity if adviser and method.uses_tools else None,
        [(model.identity, model.radius, model.context, model.shows_labels) for model in (llm, writer_llm)],
        [
            (schema.types[name], [(m.key, m.document.text, m.event) for m in examples[name].all])
            for name in examples
        ],
    )

    def request() -> str:
        """The task, and all that a run leaves in the project, as it now stands."""
        rules, shown = rule_store.rules(), DemonstrationStore(record).get()
        left = [(rules.get(name), shown.get(name)) for name in examples]
        return fingerprint(task, left, Strategy.of(record).llm)

    if earlier := RunLog.report_of(record, request()):
        result = OptimizeReport.model_validate_json(earlier).model_copy(
            update={"repeated": True, "usage": Usage()}
        )
        record.remember("method", settings.method)
        record.schema = record.schema.merged(schema)
    else:
        described = {"llm": llm.name, "writer_llm": writer_llm.name, **settings.model_dump()}
        rules = rule_store.rules()
        # A run recalls other types' rules, and its checkpoints suit only the code that wrote them.
        resumable = fingerprint(task, rules, version("rolecall"))
        with open_session(record, RunLog.begin(record, "optimize", resumable, described), budget) as session:
            reader, writer = session.client(llm), session.client(writer_llm)
            job = Job(
                method, schema, examples, rules, reader, writer, index, adviser, session.log, on_progress
            )
            branches = _run_graph(job, record.folder, resumable)
            result = report(branches, job)
            with record.transaction():
                edited = _keep_rules(branches, job, rule_store)
                for name in examples:
                    DemonstrationStore(record).replace(job.demonstrations(name, held_out=True))
                record.remember("method", settings.method)
                estimate = (result.checks_cross_validated or result.on_examples).after.f1
                strategy = Strategy.of(record).for_llm(llm.name).updated(llm=llm.name, llm_f1=estimate)
                if result.held_out:
                    strategy = strategy.measured("llm", unseen_outcomes(branches, job))
                strategy.save(record)
                record.schema = record.schema.merged(schema)
                # A run with failures is not the answer to asking again.
                job.log.keep_report(result.model_dump_json(), "" if result.problems or edited else request())
                session.end("done")
    try:
        index.sync()
    except RolecallError as error:
        log.warning("The rules are saved, and will be indexed for search later. %s", error)
    return result


def _keep_rules(branches: Sequence[Branch], job: Job, rule_store: RuleStore) -> bool:
    """A rule that the user changed during the run stays theirs. Returns whether there was one."""
    edited = {
        (name, role)
        for name, rules in rule_store.rules().items()
        for role, rule in rules.items()
        if name in job.examples and rule != job.stored_rules.get(name, {}).get(role)
    }
    for name, role in sorted(edited):
        log.warning("%s/%s keeps your change. `rules show --history` has what this run learned.", name, role)
    revisions = (revision for branch in branches for revision in branch.history)
    rule_store.add(
        (r.model_copy(update={"accepted": False}) if (r.type, r.role) in edited else r for r in revisions),
        job.log.run,
    )
    return bool(edited)


def _run_graph(job: Job, folder: Path, name: str) -> list[Branch]:
    config: RunnableConfig = {
        "configurable": {"thread_id": name},
        "recursion_limit": STEPS_A_ROUND * (job.method.last_round + 2),
        # A model that takes one call at a time keeps one prefix, which another branch would push out.
        "max_concurrency": _BRANCHES_AT_ONCE if max(job.reader.llm.width, job.writer.llm.width) > 1 else 1,
    }
    # A file for each run, since deleting a thread would not give its space back.
    path = folder / f"checkpoint-{job.log.run}.sqlite"
    start = None
    if not _can_resume(path, config):
        start = store([Branch(type=kind) for kind in job.examples])
        for part in folder.glob(f"{path.name}*"):
            part.unlink()
    with faults_explained(path), _checkpoints(path) as saver:
        graph = build().compile(saver)
        graph.invoke(start, config, context=job, durability="sync")
        snapshot = graph.get_state(config)
    if snapshot.next:
        raise WaitingForBatch
    path.unlink()
    return load({"branches": snapshot.values["branches"]})


def _can_resume(path: Path, config: RunnableConfig) -> bool:
    """If not, the run starts over, and finds its finished calls in the cache."""
    if path.is_symlink() or not path.exists():
        return False
    try:
        with _checkpoints(path) as saver:
            is_whole = saver.conn.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
            return is_whole and build().compile(saver).get_state(config).created_at is not None
    except (sqlite3.DatabaseError, ValueError, TypeError, LookupError, NotImplementedError):
        return False


@contextmanager
def _checkpoints(path: Path) -> Iterator[SqliteSaver]:
    """They are read as plain data: a pickle, or a class that one names, is not loaded."""
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        yield SqliteSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
