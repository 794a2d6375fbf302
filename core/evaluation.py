"""Scores a set of results against labels, and compares two sets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.documents import Argument, Document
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


class Evaluation(BaseModel):
    documents: int
    events: int
    failed_documents: int
    missing_documents: int
    """Labelled, but absent from the results. Their arguments count as missed."""
    unlabelled_documents: int
    """In the results, but not labelled. They are not scored."""
    arg_i: Score
    arg_c: Score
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


def evaluate(
    gold: Sequence[Document], predicted: Sequence[Document], other: Sequence[Document] | None = None
) -> Evaluation:
    """Arg-I and Arg-C on exact offsets. An event is known by its document, type and trigger."""
    aligned = align(gold, predicted)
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
        arg_i=scoring.score(per_document(aligned, scoring.by_span)),
        arg_c=scoring.score(arg_c),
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
    names = Schema().covering([*gold, *predicted])
    results = {document.id: document for document in names.respell(predicted)}
    if gold and predicted and not any(document.id in results for document in gold):
        raise InputError(f"{predicted[0].origin}: no document id in the results is also in the labels")
    aligned = []
    for document in names.respell(gold):
        result = results.get(document.id)
        if result and result.text != document.text:
            raise InputError(f"{result.origin}: the text of {document.id!r} differs from {document.origin}")
        pairs: dict[object, EventPair] = {}
        for source in filter(None, (document, result)):
            for event in source.events or []:
                pair = pairs.setdefault((event.type, event.trigger), EventPair(event.type, [], []))
                (pair.gold if source is document else pair.predicted).extend(event.arguments)
        aligned.append(list(pairs.values()))
    return aligned


def per_document(
    aligned: Sequence[Sequence[EventPair]], identity: scoring.Identity = scoring.by_span_and_role
) -> list[Counts]:
    return [scoring.total(scoring.count(p.gold, p.predicted, identity) for p in pairs) for pairs in aligned]


def _compare(ours: Sequence[Counts], theirs: Sequence[Counts]) -> Comparison:
    other = scoring.score(theirs)
    differences = scoring.resampled_f1(ours) - scoring.resampled_f1(theirs) if other.interval else None
    return Comparison(
        other=other,
        difference=round(scoring.score(ours, with_interval=False).f1 - other.f1, 2),
        interval=None if differences is None else scoring.interval(differences),
    )
