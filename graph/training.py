"""Trains MILE into a project, and settles what `--with auto` will use."""

import logging
import time
from collections.abc import Sequence

from pydantic import BaseModel

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document, mentions
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.graph import validation
from rolecall.graph.progress import OnProgress, Update
from rolecall.graph.session import open_session
from rolecall.graph.strategy import Strategy, mile_folder
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog, step_name
from rolecall.mile.results import TrainingReport
from rolecall.mile.settings import MileSettings

logger = logging.getLogger(__name__)


class MileReport(BaseModel):
    training: TrainingReport
    strategy: Strategy


def settings_after_optimize(record: Record, labels: Sequence[Document]) -> MileSettings | None:
    """A model that the user asked for may have taken hours, so `optimize` never makes it a lesser one."""
    requested = record.setting("requested_mile")
    if not (requested and mile_folder(record.folder).exists()):
        return MileSettings()
    if requested["events"] > len(mentions(labels)):
        logger.warning("MILE stays as it is: `mile train` gave it more labels than these.")
        return None
    return MileSettings.model_validate(requested["settings"])


def train_mile(
    record: Record,
    labels: Sequence[Document],
    schema: Schema,
    settings: MileSettings,
    on_progress: OnProgress,
    *,
    on_request: bool = False,
) -> MileReport:
    """Calls no LLM. `on_request` says that the user asked for this model, not `optimize`."""
    from rolecall.mile.training import train

    def report_step(done: int, total: int, note: str) -> None:
        on_progress(Update("MILE", note, done, total))

    training = train(labels, schema, mile_folder(record.folder), settings, report_step)
    rules = RuleStore(record).rules()
    basis = fingerprint(training, rules)
    with record.transaction():
        record.schema = record.schema.merged(schema)
        if on_request:
            record.remember("requested_mile", {"settings": settings.model_dump(), "events": training.events})
        strategy = Strategy.of(record)
        if strategy.basis != basis:
            strategy = validation.without_llm(strategy, labels, training, rules)
            strategy = strategy.model_copy(update={"basis": basis}).save(record)
    return MileReport(training=training, strategy=strategy)


def compare_with_llm(
    record: Record,
    labels: Sequence[Document],
    trained: MileReport,
    log: RunLog,
    llm: Llm,
    budget: Budget,
    on_progress: OnProgress,
) -> Strategy:
    """The last step of an optimize run, so its calls are logged under that run."""
    held_out = validation.HeldOut.of(labels, trained.training)
    if trained.strategy.scores or not held_out.events:
        return trained.strategy
    started, rules = time.monotonic(), RuleStore(record).rules()
    with open_session(record, log, budget) as session:
        extractor = Extractor(
            session.client(llm), record.schema, reasoning=record.setting("method") == "paper"
        )
        step = step_name("choose_system", None, None)
        strategy = validation.with_llm(trained.strategy, held_out, extractor, rules, step, on_progress).save(
            record
        )
        log.add_step(
            "choose_system", None, None, f"{strategy.best}: {strategy.why}", "{}", time.monotonic() - started
        )
    return strategy
