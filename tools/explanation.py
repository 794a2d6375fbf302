"""Why a role has its values, or has none, read from the run log."""

from collections.abc import Iterator

from pydantic import BaseModel

from rolecall.core.checks import Change
from rolecall.core.demonstrations import Demonstrations, shown_with
from rolecall.core.documents import Argument, Document, Span
from rolecall.core.errors import InputError
from rolecall.core.evidence import Evidence, Instance
from rolecall.core.schema import Schema, spelling
from rolecall.core.scoring import of_role
from rolecall.core.text import sentence_around
from rolecall.memory.corrections import Corrections
from rolecall.memory.demonstrations import DemonstrationStore
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore, StoredResult
from rolecall.memory.rule_store import RuleStore, RuleVersion
from rolecall.memory.runs import RunLog

_NOTHING = Evidence(llm=None, mile=None, changes=[], rule_versions={})


class Value(Argument):
    sentence: str
    mile_probability: float | None
    """What MILE gave these words in this role, before calibration, if it weighed them."""


class Alternative(BaseModel):
    text: str
    reason: str
    probability: float | None = None


class RuleTest(BaseModel):
    without: str
    """A sentence of the rule, by its level, or a check."""
    values: list[str]
    changed: bool


class Explanation(BaseModel):
    document: str
    event: int
    type: str
    trigger: Span | None
    role: str
    run: int
    llm: str | None
    """The LLM that read the event, if one did."""
    mile: bool
    """MILE read the event."""
    calibrated: list[str]
    """The sources whose confidence was calibrated. The others give their own probability."""
    review: str | None
    sentence: str
    """The trigger's sentence."""
    values: list[Value]
    empty_because: str
    """Why there is no value, if there is none."""
    rules: list[RuleVersion]
    """The version in force, then the versions that it came from, each with the errors that shaped it."""
    demonstrations: list[str]
    """The labelled events that the LLM was shown, each as `document#event`."""
    changes: list[Change]
    alternatives: list[Alternative]
    instances: list[Instance]
    tests: list[RuleTest] | None = None


def stored_result(record: Record, document: str, run: int | None) -> StoredResult:
    stored = ResultStore(record).get(document, run)
    if stored is None:
        where = "No run" if run is None else f"Run {RunLog.find(record, run).run} is not one that"
        raise InputError(f"{where} has extracted a document with the id {document!r}")
    return stored


def schema_of(record: Record, run: RunLog) -> Schema:
    """A schema that was given to one `extract` is not the project's."""
    return Schema.model_validate(run.settings.get("schema") or record.schema)


def demonstrations_of(record: Record, run: RunLog) -> Demonstrations:
    return DemonstrationStore(record).get(run.settings.get("demonstrations", 0))


def explain(
    record: Record, document: str, role: str, event: int | None = None, run: int | None = None
) -> list[Explanation]:
    """One for each event that has the role. Events are numbered as in the output, corrections included."""
    stored = stored_result(record, document, run)
    [shown] = Corrections(record).apply([stored.document])
    events = dict(enumerate(shown.events or []))
    if not events:
        raise InputError(f"{document} has no event{f': {shown.error}' if shown.error else ''}")
    if event is not None and event not in events:
        raise InputError(f"{document} has no event {event}. Its events are 0 to {len(events) - 1}")
    run_log = RunLog(record, stored.run)
    types = schema_of(record, run_log).types
    explanations, known = [], set()
    for index, found in events.items() if event is None else [(event, events[event])]:
        roles = [
            *(types[found.type].roles if found.type in types else ()),
            *(a.role for a in found.arguments),
        ]
        known.update(roles)
        if name := spelling(role, roles):
            explanations.append(_explanation(record, stored, run_log, shown, index, name))
    if not explanations:
        raise InputError(f"{document} has no role {role!r} there. The roles are {', '.join(sorted(known))}")
    return explanations


def original(record: Record, stored: StoredResult, index: int) -> int | None:
    """Where the models' own result has this event. A user may have added or deleted events."""
    return Corrections(record).verdicts(stored.document).shown[index].answer


def _explanation(
    record: Record, stored: StoredResult, run: RunLog, shown: Document, index: int, role: str
) -> Explanation:
    event = (shown.events or [])[index]
    position = original(record, stored, index)
    evidence = _NOTHING if position is None else stored.evidence[position]
    extracted = [] if position is None else of_role((stored.document.events or [])[position].arguments, role)
    weighed = of_role(evidence.mile.arguments + evidence.mile.alternatives, role) if evidence.mile else []
    probabilities = {(a.start, a.end): a.confidence for a in weighed}
    values = [
        Value(**dict(a), sentence=_sentence(shown, a), mile_probability=probabilities.get((a.start, a.end)))
        for a in of_role(event.arguments, role)
    ]
    changes = [change for change in evidence.changes if change.role == role]
    alternatives: dict[str, Alternative] = {}
    for alternative in _alternatives(role, evidence, extracted, changes):
        if all(alternative.text != value.text for value in values):
            alternatives.setdefault(alternative.text, alternative)
    version = evidence.rule_versions.get(role)
    labelled = demonstrations_of(record, run).get(event.type, []) if evidence.llm else []
    return Explanation(
        document=shown.id,
        event=index,
        type=event.type,
        trigger=event.trigger,
        role=role,
        run=stored.run,
        llm=run.settings.get("llm") if evidence.llm else None,
        mile=evidence.mile is not None,
        calibrated=run.settings.get("calibrated", []),
        review=event.review,
        sentence=_sentence(shown, event.trigger) if event.trigger else "",
        values=values,
        empty_because="" if values else _why_empty(role, evidence, extracted, changes, stored.document),
        rules=RuleStore(record).lineage(version) if version else [],
        demonstrations=[d.event for d in shown_with(shown.text, labelled)],
        changes=changes,
        alternatives=list(alternatives.values()),
        instances=evidence.mile.instances if evidence.mile else [],
    )


def _sentence(document: Document, span: Span) -> str:
    start, end = sentence_around(document.text, span)
    return document.text[start:end].strip()


def _alternatives(
    role: str, evidence: Evidence, extracted: list[Argument], changes: list[Change]
) -> Iterator[Alternative]:
    """The most direct reason comes first."""
    for change in changes:
        for text in (text for text in change.before if text not in change.after):
            yield Alternative(text=text, reason=f"the check {change.check} dropped or reshaped it")
    for argument in extracted:
        yield Alternative(text=argument.text, reason="a user replaced or removed it")
    for rejected_role, text in evidence.llm.rejected if evidence.llm else []:
        if rejected_role == role:
            yield Alternative(text=text, reason="the LLM gave it, but it is not in the document")
    if evidence.mile:
        for candidates, reason in (
            (evidence.mile.arguments, "MILE gave it, and the LLM did not"),
            (evidence.mile.alternatives, "MILE weighed it and left it out"),
        ):
            for a in of_role(candidates, role):
                yield Alternative(text=a.text, reason=reason, probability=a.confidence)


def _why_empty(
    role: str, evidence: Evidence, extracted: list[Argument], changes: list[Change], result: Document
) -> str:
    if evidence is _NOTHING:
        return "a user added this event, and gave it no such value"
    if extracted:
        return "a user removed the value"
    if changes:
        return f"the check {changes[-1].check} dropped the last candidate"
    if evidence.llm and evidence.llm.failure:
        return f"the LLM failed on this event: {evidence.llm.failure.reason}"
    if evidence.llm and any(rejected == role for rejected, _ in evidence.llm.rejected):
        return "the LLM's answer is not in the document"
    if evidence.llm:
        return "the LLM gave no value"
    if evidence.mile:
        return "MILE found no candidate likely enough"
    return f"no model read this event: {result.error}"
