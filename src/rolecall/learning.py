"""The whole of `optimize`: MILE, for the writer to consult; then the rules; then the choice between them."""

from collections.abc import Sequence
from functools import partial

from rolecall import llm_choice, sharing
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.graph.comparison import compare_with_llm
from rolecall.graph.optimize.adviser import Adviser
from rolecall.graph.optimize.report import OptimizeReport
from rolecall.graph.optimize.run import optimize
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.progress import OnProgress
from rolecall.graph.training import settings_after_optimize, train_mile
from rolecall.graph.validation import revalidated
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog
from rolecall.mile.settings import MileSettings


def learn(
    record: Record,
    labels: Sequence[Document],
    schema: Schema,
    settings: OptimizeSettings,
    *,
    llm: Llm | None,
    writer_llm: Llm | None,
    mile: MileSettings | bool,
    chroma_url: str | None,
    budget: Budget,
    on_progress: OnProgress,
) -> OptimizeReport:
    mile_settings = settings_after_optimize(record, labels) if mile is True else mile or None
    adviser = None
    if mile_settings:
        train = partial(train_mile, record, labels, schema, mile_settings, on_progress)
        adviser = Adviser(record.folder, train, fingerprint(mile_settings, [d.to_json() for d in labels]))
    with (
        sharing.with_team(record, chroma_url, schema, labels),
        llm_choice.choose(record, llm) as reader,
        llm_choice.choose(record, writer_llm, "writer_llm") as writer,
    ):
        reader = reader or Llm()
        report = optimize(
            record,
            labels,
            schema,
            settings,
            llm=reader,
            writer_llm=writer or reader,
            adviser=adviser,
            budget=budget,
            on_progress=on_progress,
        )
        LabelStore(record).keep(labels)
        if adviser is None:
            return report
        if adviser.report is None:
            report.problems.append(f"the rules are saved, but MILE was not trained: {adviser.problem}")
            return report
        report.mile, training = adviser.report, adviser.report.training
        report.mile.strategy = revalidated(record, labels, training)
        if not report.problems:
            log = RunLog(record, report.run)
            before = log.usage()
            report.mile.strategy = compare_with_llm(
                record, labels, training, log, reader, budget, on_progress
            )
            report.usage = report.usage if log.usage() == before else log.usage()
    return report
