"""Chooses an event's arguments from the candidates that a head found in its passages."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel

from rolecall.core import scoring
from rolecall.core.documents import Argument, Mention
from rolecall.core.evidence import Instance, Prediction
from rolecall.mile import templates
from rolecall.mile.passages import Reader

_THRESHOLDS = [step / 20 for step in range(1, 13)]
_ALTERNATIVES = 3
_FAINTEST_ALTERNATIVE = 0.01


class RoleReading(BaseModel):
    """What one passage says about one role."""

    role: str
    candidates: list[Argument]
    empty: float
    """The probability that the passage holds no value."""


class Reading(BaseModel):
    """All that the model found for one event, before any threshold."""

    roles: list[RoleReading] = []
    instances: list[Instance] = []


class Labelled(NamedTuple):
    mention: Mention
    reading: Reading


def voted(readings: Sequence[Reading]) -> Reading:
    """The mean of several networks' probabilities. A span that one does not offer has none from it."""
    if len(readings) == 1:
        return readings[0]
    spans: dict[str, dict[Hashable, Argument]] = defaultdict(dict)
    shares: dict[Hashable, list[float]] = defaultdict(lambda: [0.0] * len(readings))
    empty: dict[str, list[float]] = defaultdict(lambda: [1.0] * len(readings))
    for voter, reading in enumerate(readings):
        for part in reading.roles:  # Overlapping passages each have their say on a role.
            empty[part.role][voter] = min(empty[part.role][voter], part.empty)
            for found in part.candidates:
                key = scoring.by_span_and_role(found)
                spans[part.role][key], shares[key][voter] = (
                    found,
                    max(shares[key][voter], _probability(found)),
                )
    roles = [
        RoleReading(
            role=role,
            candidates=[
                found.model_copy(update={"confidence": round(fmean(shares[key]), 4)})
                for key, found in spans[role].items()
            ],
            empty=fmean(votes),
        )
        for role, votes in empty.items()
    ]
    return Reading(roles=roles, instances=readings[0].instances)


def most_values(reader: Reader, event_type: str, role: str) -> int:
    slots = templates.slot_count(reader.schema.types[event_type], role)
    return reader.settings.most_values or max(reader.layout.most_values.get(role, 1), slots)


def decide(reader: Reader, mention: Mention, reading: Reading, threshold: float) -> Prediction:
    kept: list[Argument] = []
    rejected: dict[Hashable, Argument] = {}
    for found in sorted(
        (c for part in reading.roles for c in part.candidates), key=_probability, reverse=True
    ):
        own, candidate = scoring.of_role(kept, found.role), _after_rivals(reader, found, kept)
        has_room = len(own) < most_values(reader, mention.event.type, found.role)
        repeats = any(found.overlaps(other) or found.text == other.text for other in own)
        if _probability(candidate) >= threshold and has_room and not repeats:
            kept.append(candidate)
        elif _probability(candidate) >= _FAINTEST_ALTERNATIVE:
            rejected.setdefault(scoring.by_span_and_role(candidate), candidate)
    for argument in kept:  # Overlapping passages find one value twice.
        rejected.pop(scoring.by_span_and_role(argument), None)

    arguments, alternatives, certainties = [], [], [1.0]
    for role in reader.schema.types[mention.event.type].roles:
        values = sorted(scoring.of_role(kept, role), key=lambda argument: argument.start)
        arguments += values
        alternatives += scoring.of_role(rejected.values(), role)[:_ALTERNATIVES]
        certainties += [_probability(a) for a in values] or [p.empty for p in reading.roles if p.role == role]
    return Prediction(
        arguments=arguments,
        alternatives=alternatives,
        instances=reading.instances,
        certainty=round(min(certainties), 4),
    )


def _after_rivals(reader: Reader, candidate: Argument, kept: Sequence[Argument]) -> Argument:
    """Words fill a second role only if the first answer is wrong, unless the labels show otherwise."""
    rivals = [
        _probability(other)
        for other in kept
        if other.role != candidate.role
        and other.overlaps(candidate)
        and (other.role, candidate.role) not in reader.layout.overlapping_roles
    ]
    # Few labels miss most of the pairs that can overlap.
    if not (rivals and reader.settings.priors) or reader.layout.few_labels:
        return candidate
    return candidate.model_copy(update={"confidence": round(_probability(candidate) * (1 - max(rivals)), 4)})


def counts(reader: Reader, held_out: Sequence[Labelled], threshold: float) -> list[scoring.Counts]:
    """One count for each document, since its events are not independent."""
    by_document: dict[str, scoring.Counts] = {}
    for mention, reading in held_out:
        count = scoring.count(mention.event.arguments, decide(reader, mention, reading, threshold).arguments)
        by_document[mention.document.id] = by_document.get(mention.document.id, scoring.Counts()) + count
    return list(by_document.values())


def choose_threshold(reader: Reader, held_out: Sequence[Labelled]) -> float:
    if reader.settings.threshold is not None:
        return reader.settings.threshold
    # A calibrated model's F1 peaks at a threshold of half that F1, which is lower with few labels.
    usual = 0.15 if reader.layout.few_labels else 0.25
    if not held_out:
        return usual
    results = {t: counts(reader, held_out, t) for t in _THRESHOLDS}
    best = max(results, key=lambda threshold: scoring.total(results[threshold]).f1)
    # The best of a dozen thresholds on a few labels is mostly noise, so it must win nine resamples in ten.
    gains = scoring.resampled_f1(results[best]) - scoring.resampled_f1(results[usual])
    return best if (gains > 0).mean() >= 0.9 else usual


def _probability(argument: Argument) -> float:
    return argument.confidence or 0.0
