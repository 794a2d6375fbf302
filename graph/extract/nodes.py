"""The extract graph's steps. Each returns counts of what it took and what it gave."""

from dataclasses import dataclass, field

from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.evidence import Evidence, Failure, Finding, Found, Prediction, Reading, Result
from rolecall.core.rules import RuleSet, apply_checks
from rolecall.graph.extract.job import Job
from rolecall.graph.extract.neighbours import kept_apart
from rolecall.graph.extract.plan import Plan
from rolecall.graph.progress import counter
from rolecall.memory.runs import step_name

Counts = dict[str, int]


@dataclass
class State:
    documents: list[Document]
    searched: dict[str, Document] = field(default_factory=dict)
    """By id, each document that listed no events, with those that were found."""
    findings: dict[str, Finding] = field(default_factory=dict)
    """By event key, as are the next two."""
    predictions: dict[str, Prediction] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    @property
    def events(self) -> list[Mention]:
        return mentions(self.searched.get(document.id, document) for document in self.documents)


def unsearched(state: State) -> list[Document]:
    return [d for d in state.documents if d.events is None and d.status != "failed"]


def find_events(state: State, job: Job) -> tuple[Counts, Counts]:
    documents, finders = unsearched(state), job.plan.finders
    nothing: list[list[Found]] = [[] for _ in documents]
    detected = job.detect(documents)
    told = (
        nothing
        if not finders.llm
        else job.finder.find(
            documents,
            step_name("find_events", None, None),
            lambda total: counter(job.on_progress, "LLM", "looking for events", total),
        )
    )
    for document, by_detector, by_llm in zip(documents, detected, told, strict=True):
        if isinstance(by_llm, Failure):
            failure = {"status": "failed", "error": f"looking for events: {by_llm.reason}"}
            state.searched[document.id] = document.model_copy(update=failure)
            continue
        found = sorted(by_detector + by_llm, key=lambda one: one.trigger.start if one.trigger else -1)
        searched = state.searched[document.id] = document.model_copy(
            update={"events": [f.event for f in found]}
        )
        state.findings |= {m.key: one.finding for m, one in zip(mentions([searched]), found, strict=True)}
    taken = {"documents": len(documents), "characters": sum(len(d.text) for d in documents)}
    return taken, {
        "events": len(state.findings),
        "by_detector": sum(finding.by == "detector" for finding in state.findings.values()),
        "by_llm": sum(finding.by == "llm" for finding in state.findings.values()),
        "failed": sum(d.status == "failed" for d in state.searched.values()),
    }


def mile_extract(state: State, job: Job) -> tuple[Counts, Counts]:
    state.predictions = job.mile.invoke({"documents": [state.searched.get(d.id, d) for d in state.documents]})
    values = sum(len(prediction.arguments) for prediction in state.predictions.values())
    return {"events": len(state.events)}, {"events": len(state.predictions), "values": values}


def infer(state: State, job: Job) -> tuple[Counts, Counts]:
    events = for_llm(state, job.plan)
    hints = {m.key: given for m in events if (given := hint(m, state, job.plan))}
    tick = counter(job.on_progress, "LLM", "reading events", len(events))
    readings = job.extractor.read(events, job.plan.rules, step_name("infer", None, None), tick, hints)
    state.readings = {mention.key: reading for mention, reading in zip(events, readings, strict=True)}
    return {"events": len(events), "with_hints": len(hints)}, {
        "events": len(events),
        "values": sum(len(reading.answers) for reading in readings),
        "failed": sum(bool(reading.failure) for reading in readings),
        "rejected": sum(len(reading.rejected) for reading in readings),
    }


def enforce_checks(state: State, job: Job) -> tuple[Counts, Counts]:
    mile_rules = job.plan.strategy.rules_for_mile(job.plan.rules)
    state.results = [_result(document, state, job.plan, mile_rules) for document in state.documents]
    return {"events": len(state.events)}, {
        "changes": sum(len(e.changes) for result in state.results for e in result.evidence),
        "values": sum(len(m.event.arguments) for m in mentions(r.document for r in state.results)),
    }


def record_results(state: State, job: Job) -> tuple[Counts, Counts]:
    job.keep(state.results)
    failed = sum(result.document.status == "failed" for result in state.results)
    return {"documents": len(state.results)}, {"documents": len(state.results), "failed": failed}


def for_llm(state: State, plan: Plan) -> list[Mention]:
    def is_settled(mention: Mention) -> bool:
        prediction = hint(mention, state, plan)
        return prediction is not None and (
            plan.using == "mile" or prediction.certainty >= plan.strategy.certainty
        )

    events = state.events if plan.llm else []
    return [m for m in events if m.event.type in plan.event_schema.types and not is_settled(m)]


def hint(mention: Mention, state: State, plan: Plan) -> Prediction | None:
    """What MILE made of the event, if it had labels of that type."""
    return state.predictions.get(mention.key) if mention.event.type in plan.strategy.types else None


def _result(given: Document, state: State, plan: Plan, mile_rules: RuleSet) -> Result:
    document, found = state.searched.get(given.id, given), given.events is None
    if document.status == "failed":
        return Result(document, [], found)
    events, evidence, errors = [], [], []
    for mention in mentions([document]):
        kind = mention.event.type
        reading, prediction = state.readings.get(mention.key), state.predictions.get(mention.key)
        if prediction and not reading:
            arguments, changes = apply_checks(mile_rules.get(kind, {}), mention, prediction.arguments)
        else:
            knower = "the schema" if plan.llm else "MILE's schema"
            answered = reading or Reading(failure=Failure(f"the event type {kind!r} is not in {knower}"))
            arguments, changes = apply_checks(plan.rules.get(kind, {}), mention, answered.answers)
            errors += [f"event {mention.index}: {answered.failure.reason}"] if answered.failure else []
        events.append(mention.event.model_copy(update={"arguments": plan.strategy.calibrated(arguments)}))
        evidence.append(
            Evidence(
                found=state.findings.get(mention.key),
                llm=reading,
                mile=prediction,
                changes=changes,
                rule_versions=plan.rule_versions.get(kind, {}),
            )
        )
    if found:
        for number, (event, changes) in enumerate(
            kept_apart(document.model_copy(update={"events": list(events)}))
        ):
            events[number] = event
            evidence[number].changes += changes
    outcome = {"events": events, "status": "failed" if errors else "ok", "error": "; ".join(errors) or None}
    return Result(
        document.model_copy(update=outcome), evidence, found, plan.basis(given, (e.type for e in events))
    )
