"""The last step of `optimize`: MILE against the LLM, to settle what `--with auto` will use."""

import time
from collections.abc import Sequence

from pydantic_core import to_json

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document
from rolecall.graph import validation
from rolecall.graph.progress import OnProgress
from rolecall.graph.session import open_session
from rolecall.graph.strategy import Strategy
from rolecall.memory.demonstrations import DemonstrationStore
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog, step_name
from rolecall.mile.results import TrainingReport


def compare_with_llm(
    record: Record,
    labels: Sequence[Document],
    training: TrainingReport,
    log: RunLog,
    llm: Llm,
    budget: Budget,
    on_progress: OnProgress,
) -> Strategy:
    """Its calls are logged under the optimize run."""
    held_out, strategy = validation.HeldOut.of(labels, training), Strategy.of(record)
    if strategy.scores or not held_out.events:
        return strategy
    started, rules = time.monotonic(), RuleStore(record).rules()
    with open_session(record, log, budget) as session:
        reasoning = record.setting("method") == "paper"
        extractor = Extractor(
            session.client(llm), record.schema, DemonstrationStore(record).get(), reasoning=reasoning
        )
        step = step_name("choose_system", None, None)
        strategy = validation.with_llm(strategy, held_out, extractor, rules, step, on_progress).save(record)
        detail = {"input": {"events": len(held_out.events)}, "output": strategy.scores}
        summary = f"{strategy.best}: {strategy.why}"
        log.add_step(
            "choose_system", None, None, summary, to_json(detail).decode(), time.monotonic() - started
        )
    return strategy
