"""The last step of `optimize`: MILE against the LLM, to settle what `--with auto` will use."""

import time
from collections.abc import Sequence

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document
from rolecall.graph import validation
from rolecall.graph.progress import OnProgress
from rolecall.graph.session import open_session
from rolecall.graph.strategy import Strategy
from rolecall.graph.training import MileReport
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog, step_name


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
