"""Finds out, on labels that MILE did not train on, who should extract: MILE, the LLM, or both."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median

from rolecall.agents.extractor import Extractor
from rolecall.agents.llm.messages import Unanswered
from rolecall.core import scoring
from rolecall.core.calibration import Outcome, outcomes
from rolecall.core.documents import Argument, Document, Mention, mentions
from rolecall.core.evidence import Prediction, Reading
from rolecall.core.fingerprint import fingerprint
from rolecall.core.rules import RuleSet, apply_checks
from rolecall.core.scoring import Counts
from rolecall.graph.progress import OnProgress, counter
from rolecall.graph.strategy import Strategy, System
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore
from rolecall.mile.results import TrainingReport

MOST_EVENTS = 48
# The rules may have been learned from these events and MILE's answers were not, and the LLM costs
# more. So it takes over only if it wins on this share of paired bootstrap samples.
CLEAR_WIN = 0.8


@dataclass(frozen=True)
class HeldOut:
    events: list[Mention]
    predictions: dict[str, Prediction]

    @classmethod
    def of(cls, labels: Sequence[Document], training: TrainingReport) -> "HeldOut":
        predictions = {f"{h.document_id}#{h.event_index}": h.prediction for h in training.held_out}
        return cls([mention for mention in mentions(labels) if mention.key in predictions], predictions)

    def counts(self, mention: Mention, rules: RuleSet) -> Counts:
        return _counts(mention, rules, self.predictions[mention.key].arguments)

    def outcomes(self, rules: RuleSet) -> list[Outcome]:
        found = ((m, _checked(m, rules, self.predictions[m.key].arguments)) for m in self.events)
        return [outcome for mention, values in found for outcome in outcomes(mention.event.arguments, values)]

    def rejected(self) -> list[Outcome]:
        found = (outcomes(m.event.arguments, self.predictions[m.key].alternatives) for m in self.events)
        return list(chain.from_iterable(found))


def revalidated(record: Record, labels: Sequence[Document], training: TrainingReport) -> Strategy:
    """Settles what needs no LLM call, if the model or the rules have changed."""
    strategy, rules = Strategy.of(record), RuleStore(record).rules()
    basis = fingerprint(training, rules)
    if strategy.basis == basis:
        return strategy
    return _without_llm(strategy, labels, training, rules).model_copy(update={"basis": basis}).save(record)


def _without_llm(
    strategy: Strategy, labels: Sequence[Document], training: TrainingReport, rules: RuleSet
) -> Strategy:
    held_out = HeldOut.of(labels, training)
    certainties = [prediction.certainty for prediction in held_out.predictions.values()]
    estimate = training.estimate
    strategy = strategy.updated(
        types=sorted({mention.event.type for mention in mentions(labels)}),
        mile_f1=estimate.f1 if estimate else None,
        mile_f1_high=estimate.interval[1] if estimate and estimate.interval else None,
        certainty=median(certainties or [Strategy().certainty]),
        mile_checks=_helpful_checks(held_out, rules),
    )
    return strategy.measured("mile", held_out.outcomes(strategy.rules_for_mile(rules)), held_out.rejected())


def with_llm(
    strategy: Strategy,
    held_out: HeldOut,
    extractor: Extractor,
    rules: RuleSet,
    step: str,
    on_progress: OnProgress,
) -> Strategy:
    """Runs all three systems on the same events."""
    events = random.Random(0).sample(held_out.events, min(len(held_out.events), MOST_EVENTS))
    uncertain = [m for m in events if held_out.predictions[m.key].certainty < strategy.certainty]
    tick = counter(on_progress, "MILE", "comparing it with the LLM", len(events) + len(uncertain))
    alone = extractor.read(events, rules, step, tick)
    helped = dict(
        zip(
            (m.key for m in uncertain),
            extractor.read(uncertain, rules, step, tick, held_out.predictions),
            strict=True,
        )
    )

    def by_llm(mention: Mention, reading: Reading) -> Counts:
        if reading.failure and reading.failure.transient:
            raise Unanswered(reading.failure.reason)
        return _counts(mention, rules, reading.answers)

    mile_rules = strategy.rules_for_mile(rules)
    counts: dict[System, list[Counts]] = {
        "mile": [held_out.counts(m, mile_rules) for m in events],
        "both": [
            by_llm(m, helped[m.key]) if m.key in helped else held_out.counts(m, mile_rules) for m in events
        ],
        "llm": [by_llm(m, reading) for m, reading in zip(events, alone, strict=True)],
    }
    scores = {system: scoring.score(rows) for system, rows in counts.items()}
    samples = {system: scoring.resampled_f1(rows) for system, rows in counts.items()}
    winners = [
        system
        for system in counts
        if system == "mile" or (samples[system] > samples["mile"]).mean() >= CLEAR_WIN
    ]
    figures = ", ".join(f"{system} {score.f1:.1f}" for system, score in scores.items())
    why = f"Arg-C on {len(events)} events was {figures}, and a system that calls the LLM must win clearly"
    return strategy.model_copy(
        update={"best": max(winners, key=lambda s: scores[s].f1), "why": why, "scores": scores}
    )


def _checked(mention: Mention, rules: RuleSet, answers: Sequence[Argument]) -> list[Argument]:
    return apply_checks(rules.get(mention.event.type, {}), mention, answers)[0]


def _counts(mention: Mention, rules: RuleSet, answers: Sequence[Argument]) -> Counts:
    return scoring.count(mention.event.arguments, _checked(mention, rules, answers))


def _helpful_checks(held_out: HeldOut, rules: RuleSet) -> dict[str, dict[str, list[str]]]:
    """Takes up the rules' checks one at a time, and keeps each that raises MILE's score."""

    def trial(checks: list[str]) -> Strategy:
        chosen = {
            k: {role: [c for c in rule.checks if c in checks] for role, rule in rules[k].items()}
            for k in rules
        }
        return Strategy(mile_checks=chosen)

    def f1(checks: list[str]) -> float:
        mile_rules = trial(checks).rules_for_mile(rules)
        return scoring.total(held_out.counts(mention, mile_rules) for mention in held_out.events).f1

    kept: list[str] = []
    for check in sorted(
        {check for roles in rules.values() for rule in roles.values() for check in rule.checks}
    ):
        if f1([*kept, check]) > f1(kept):
            kept.append(check)
    return trial(kept).mile_checks
