"""Scores a set of results against labels, and compares two sets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

from pydantic import BaseModel

from rolecall.core import calibration, scoring
from rolecall.core.documents import Argument, Document, Event
from rolecall.core.errors import InputError
from rolecall.core.schema import Schema
from rolecall.core.scoring import Counts, Score


class Comparison(BaseModel):
    """Arg-C against other results, on the same bootstrap samples."""

    other: Score
    difference: float
    interval: tuple[float, float] | None


class LenientScores(BaseModel):
    arg_i: Score
    arg_c: Score


class CalibrationError(BaseModel):
    """How far the values' confidences are from how often they are right."""

    value: float
    interval: tuple[float, float] | None


class Evaluation(BaseModel):
    documents: int
    events: int
    failed_documents: int
    missing_documents: int
    """Labelled, but absent from the results. Their arguments count as missed."""
    unlabelled_documents: int
    """In the results, but not labelled. They are not scored."""
    trig_i: Score
    """Events with the label's trigger offsets."""
    trig_c: Score
    """Events with the label's trigger offsets and type."""
    arg_i: Score
    arg_c: Score
    """End to end: an argument of an event that is wrong or missed counts as extra or missed."""
    arg_c_any_trigger: Score
    """Arg-C when the event's type must be right, but not its trigger."""
    calibration_error: CalibrationError | None = None
    by_type: dict[str, Score]
    by_role: dict[str, Score]
    errors: dict[str, int]
    comparison: Comparison | None = None
    head: LenientScores | None = None
    """A span is right if it has the label's head word."""
    coreference: LenientScores | None = None
    """A span is right if it names the same thing as the label."""


class EventPair(NamedTuple):
    type: str
    gold: list[Argument]
    predicted: list[Argument]


class _Match(NamedTuple):
    """Labelled and predicted events that are taken for the same event. Either side may be empty."""

    gold: list[Event]
    predicted: list[Event]

    @property
    def type(self) -> str:
        return (self.gold or self.predicted)[0].type

    @property
    def pair(self) -> EventPair:
        gold, predicted = ([argument for event in side for argument in event.arguments] for side in self)
        return EventPair(self.type, gold, predicted)


def evaluate(
    gold: Sequence[Document], predicted: Sequence[Document], other: Sequence[Document] | None = None
) -> Evaluation:
    """Triggers and arguments on exact offsets. An event is known by its document, type and trigger."""
    matched = _matched(gold, predicted)
    aligned = [[match.pair for match in matches] for matches in matched]
    by_type: dict[str, list[Counts]] = defaultdict(list)
    by_role: dict[str, list[Counts]] = defaultdict(list)
    errors = Counter(dict.fromkeys(get_args(scoring.MistakeKind), 0))
    for kind, truth, guess in (pair for document in aligned for pair in document):
        by_type[kind].append(scoring.count(truth, guess))
        for role in {argument.role for argument in truth + guess}:
            by_role[role].append(scoring.count(scoring.of_role(truth, role), scoring.of_role(guess, role)))
        errors.update(mistake.kind for mistake in scoring.mistakes(truth, guess))
    labelled, answered = {d.id for d in gold}, {d.id for d in predicted}
    arg_c = per_document(aligned)
    return Evaluation(
        documents=len(gold),
        events=sum(len(d.events or []) for d in gold),
        failed_documents=sum(d.status == "failed" and d.id in labelled for d in predicted),
        missing_documents=len(labelled - answered),
        unlabelled_documents=len(answered - labelled),
        trig_i=scoring.score([_identified(matches) for matches in matched]),
        trig_c=scoring.score([_classified(matches) for matches in matched]),
        arg_i=scoring.score(per_document(aligned, scoring.by_span)),
        arg_c=scoring.score(arg_c),
        arg_c_any_trigger=scoring.score(per_document([_pooled_by_type(pairs) for pairs in aligned])),
        calibration_error=_calibration_error(aligned),
        by_type={name: scoring.score(by_type[name], with_interval=False) for name in sorted(by_type)},
        by_role={name: scoring.score(by_role[name], with_interval=False) for name in sorted(by_role)},
        errors=errors,
        comparison=None if other is None else _compare(arg_c, per_document(align(gold, other))),
    )


def lenient(aligned: Sequence[Sequence[EventPair]], same: Sequence[scoring.Identity]) -> LenientScores:
    """Scores in which each document has its own notion of when two spans are the same."""
    arg_i, arg_c = [], []
    for pairs, identity in zip(aligned, same, strict=True):
        arg_i += per_document([pairs], identity)
        arg_c += per_document([pairs], _with_role(identity))
    return LenientScores(arg_i=scoring.score(arg_i), arg_c=scoring.score(arg_c))


def _with_role(identity: scoring.Identity) -> scoring.Identity:
    return lambda argument: (identity(argument), argument.role)


def align(gold: Sequence[Document], predicted: Sequence[Document]) -> list[list[EventPair]]:
    """For each labelled document, its events' labelled and predicted arguments."""
    return [[match.pair for match in matches] for matches in _matched(gold, predicted)]


def _matched(gold: Sequence[Document], predicted: Sequence[Document]) -> list[list[_Match]]:
    names = Schema().covering([*gold, *predicted])
    results = {document.id: document for document in names.respell(predicted)}
    if gold and predicted and not any(document.id in results for document in gold):
        raise InputError(f"{predicted[0].origin}: no document id in the results is also in the labels")
    aligned = []
    for document in names.respell(gold):
        result = results.get(document.id)
        is_unread = result and result.status == "failed" and not result.text
        if result and result.text != document.text and not is_unread:
            raise InputError(f"{result.origin}: the text of {document.id!r} differs from {document.origin}")
        aligned.append(_match(document.events or [], (result and result.events) or []))
    return aligned


def _match(gold: Sequence[Event], predicted: Sequence[Event]) -> list[_Match]:
    """Events match on type and trigger. One with no trigger takes the free event of its type most like it."""
    by_trigger: dict[object, _Match] = {}
    for side, events in enumerate((gold, predicted)):
        for number, event in enumerate(events):
            key = (event.type, event.trigger) if event.trigger else (side, number)
            by_trigger.setdefault(key, _Match([], []))[side].append(event)
    matches = list(by_trigger.values())
    missed, extra = [m for m in matches if not m.predicted], [m for m in matches if not m.gold]
    candidates = [
        (truth, guess)
        for truth in missed
        for guess in extra
        if not (truth.gold[0].trigger and guess.predicted[0].trigger) and truth.type == guess.type
    ]
    candidates.sort(key=lambda c: -scoring.count(c[0].pair.gold, c[1].pair.predicted).correct)
    for truth, guess in candidates:
        if guess.predicted and not truth.predicted:
            truth.predicted.extend(guess.predicted)
            guess.predicted.clear()
    return [match for match in matches if match.gold or match.predicted]


def _classified(matches: Sequence[_Match]) -> Counts:
    return scoring.total(Counts(min(map(len, m)), len(m.predicted), len(m.gold)) for m in matches)


def _identified(matches: Sequence[_Match]) -> Counts:
    """Those that are classified, and those left over that share a trigger."""
    missed = Counter(event.trigger for m in matches for event in m.gold[len(m.predicted) :])
    extra = Counter(event.trigger for m in matches for event in m.predicted[len(m.gold) :])
    return _classified(matches) + Counts(correct=(missed & extra).total())


def _pooled_by_type(pairs: Sequence[EventPair]) -> list[EventPair]:
    pooled: dict[str, EventPair] = {}
    for kind, gold, predicted in pairs:
        pool = pooled.setdefault(kind, EventPair(kind, [], []))
        pool.gold.extend(gold)
        pool.predicted.extend(predicted)
    return list(pooled.values())


def per_document(
    aligned: Sequence[Sequence[EventPair]], identity: scoring.Identity = scoring.by_span_and_role
) -> list[Counts]:
    return [scoring.total(scoring.count(p.gold, p.predicted, identity) for p in pairs) for pairs in aligned]


def _calibration_error(aligned: Sequence[Sequence[EventPair]]) -> CalibrationError | None:
    outcomes = [[o for p in pairs for o in calibration.outcomes(p.gold, p.predicted)] for pairs in aligned]
    error = calibration.expected_error(outcomes)
    enough = len(aligned) >= scoring.FEWEST_FOR_INTERVAL
    return CalibrationError(value=error[0], interval=error[1] if enough else None) if error else None


def _compare(ours: Sequence[Counts], theirs: Sequence[Counts]) -> Comparison:
    other = scoring.score(theirs)
    differences = scoring.resampled_f1(ours) - scoring.resampled_f1(theirs) if other.interval else None
    return Comparison(
        other=other,
        difference=round(scoring.score(ours, with_interval=False).f1 - other.f1, 2),
        interval=None if differences is None else scoring.interval(differences),
    )
