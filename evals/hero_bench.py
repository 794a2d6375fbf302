"""The rows of HERO's Tables 1 and 2 beside the default method, on any LLM."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.documents import Argument, Document, mentions
from rolecall.core.errors import InputError, WaitingForBatch
from rolecall.core.evaluation import evaluate
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema, fold
from rolecall.core.scoring import Counts, Score
from rolecall.evals.sampling import of_types, stratified
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog

_PAPER = OptimizeSettings(method="paper")


class System(NamedTuple):
    settings: OptimizeSettings | None
    """None learns no rules."""
    reasons_aloud: bool = True


SYSTEMS = {
    "standard": System(None, reasons_aloud=False),
    "chain-of-thought": System(None),
    "first-rules": System(_PAPER.model_copy(update={"first_rules_only": True})),
    "semantics": System(_PAPER.model_copy(update={"levels": 1})),
    "semantics+validity": System(_PAPER.model_copy(update={"levels": 2})),
    "random-instance": System(_PAPER.model_copy(update={"random_instance": True})),
    "hero": System(_PAPER),
    "default": System(OptimizeSettings(), reasons_aloud=False),
}


class Task(NamedTuple):
    folder: Path
    settings: OptimizeSettings | None
    labels: list[Document]
    schema: Schema
    events: list[Document]


Runner = Callable[[Task], Sequence[Document]]
"""Learns and extracts in the task's project. The front door supplies it: the API is above this layer."""


class Row(BaseModel):
    system: str
    types: int
    events: int
    failed: int
    arg_i: Score
    arg_c: Score
    string_match: Score
    """Arg-C as the paper's lineage scores it."""
    prompt_tokens: int
    output_tokens: int
    """Both for extracting all that the system was run on."""
    optimizer_tokens: int


def run(
    labels: Sequence[Document],
    test: Sequence[Document],
    runner: Runner,
    folder: Path,
    *,
    systems: Sequence[str],
    limit: int | None,
    slow_types: int | None,
) -> list[Row]:
    """Each system has a project in `folder`, so they share no cache, and a stopped run goes on.

    With `slow_types`, the systems that reason aloud get only that many types, and the others are scored on
    those types too.
    """
    if unknown := [name for name in systems if name not in SYSTEMS]:
        raise InputError(f"no system is named {unknown[0]!r}; choose from {', '.join(SYSTEMS)}")
    schema = Schema().covering(labels)
    gold = stratified(of_types(schema.respell(test), schema.types), limit)
    sizes = Counter(mention.event.type for mention in mentions(gold))
    few = of_types(gold, sorted(sizes, key=lambda name: (-sizes[name], name))[:slow_types])
    rows, waiting = [], []
    for name in systems:
        system = SYSTEMS[name]
        events = few if system.reasons_aloud else gold
        examples = of_types(schema.respell(labels), {mention.event.type for mention in mentions(events)})
        project = folder / f"{name}-{fingerprint([d.to_json() for d in examples + events])[:8]}"
        with closing(Record(project)) as record:
            record.remember("method", "paper" if system.reasons_aloud else "default")
            try:
                results = runner(Task(project, system.settings, examples, schema, events))
            except WaitingForBatch:
                waiting.append(str(project))
                continue
            for scored in [events] if events == few else [events, few]:
                types = {mention.event.type for mention in mentions(scored)}
                rows.append(_row(name, scored, of_types(results, types), record))
    if waiting:
        raise WaitingForBatch(
            "Each of these projects has a batch/requests.jsonl. Run `batch import ANSWERS --project DIR` for "
            "each, then this command again:\n" + "\n".join(waiting)
        )
    return rows


def string_match(gold: Sequence[Argument], predicted: Sequence[Argument]) -> Counts:
    """One gold string for each role, the last, compared without letter case, punctuation or articles."""
    labels = {fold(a.role): _normalised(a.text) for a in gold}.items()
    answers = {(fold(a.role), _normalised(a.text)) for a in predicted}
    return Counts(len(answers & labels), len(answers), len(labels))


def _normalised(text: str) -> str:
    return " ".join(w for w in re.sub(r"[^\w\s]", "", text.lower()).split() if w not in ("a", "an", "the"))


def _row(name: str, gold: list[Document], results: list[Document], record: Record) -> Row:
    scores, answers = evaluate(gold, results), {m.key: m.event.arguments for m in mentions(results)}
    by_string = [
        scoring.total(string_match(m.event.arguments, answers.get(m.key, [])) for m in mentions([document]))
        for document in gold
    ]
    runs = RunLog.all(record)
    return Row(
        system=name,
        types=len({mention.event.type for mention in mentions(gold)}),
        events=len(mentions(gold)),
        failed=sum(document.status == "failed" for document in results),
        arg_i=scores.arg_i,
        arg_c=scores.arg_c,
        string_match=scoring.score(by_string),
        prompt_tokens=sum(run.usage.prompt_tokens for run in runs if run.kind == "extract"),
        output_tokens=sum(run.usage.output_tokens for run in runs if run.kind == "extract"),
        optimizer_tokens=sum(run.usage.tokens for run in runs if run.kind == "optimize"),
    )
