"""Starts an extract run with the project's rules and model."""

from collections import defaultdict
from collections.abc import Sequence

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Document
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.graph.extract.graph import Job, State, build
from rolecall.graph.progress import OnProgress
from rolecall.graph.session import open_session
from rolecall.graph.strategy import Strategy, System, mile_folder
from rolecall.memory.corrections import Corrections
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.memory.rule_store import RuleStore
from rolecall.memory.runs import RunLog
from rolecall.tools.mile_extract import mile_tool


def extract(
    record: Record,
    documents: Sequence[Document],
    schema: Schema,
    using: System,
    *,
    llm: Llm | None,
    budget: Budget,
    on_progress: OnProgress,
) -> tuple[list[Document], RunLog]:
    """With `mile` and an LLM, the LLM takes only the types that MILE had no labels for."""
    store, strategy, method = RuleStore(record), Strategy.of(record), record.setting("method")
    rules, versions = store.rules(), defaultdict[str, dict[str, int]](dict)
    for version in store.current():
        versions[version.type][version.role] = version.version
    mile = None
    if using != "llm":
        from rolecall.mile.predictor import Predictor

        mile = mile_tool(Predictor.load(mile_folder(record.folder)))
    name = fingerprint(
        [d.to_json() for d in documents], schema, rules, using, llm and (llm.identity, llm.radius), method
    )
    log = RunLog.begin(record, "extract", name, {"with": using, "llm": llm and llm.name})
    with open_session(record, log, budget) as session:
        extractor = Extractor(session.client(llm), schema, reasoning=method == "paper") if llm else None
        job = Job(
            documents,
            using,
            strategy,
            schema,
            rules,
            versions,
            extractor,
            mile,
            ResultStore(record),
            log,
            on_progress,
        )
        results = build(job).compile().invoke(State())["results"]
    return Corrections(record).apply([document for document, _ in results]), log
