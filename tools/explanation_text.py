"""An explanation in words. Everything in it is copied from the record."""

import textwrap
from collections.abc import Iterable, Iterator

from rolecall.core.checks import VOCABULARY, name_of
from rolecall.core.rules import rule_lines
from rolecall.memory.rule_store import RuleVersion
from rolecall.tools.explanation import Explanation, Value

_ORIGINS = {
    "seed": "first written by {model}",
    "refine": "rewritten by {model} in round {round}",
    "checks": "its checks were learned from the labels",
    "best": "chosen as the best of its run",
    "user": "set by a user",
}


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(f'"{" ".join(text.split())}"' for text in texts) or "nothing"


def provenance(version: RuleVersion) -> str:
    origin = _ORIGINS[version.origin].format(model=version.model, round=version.round)
    score = "" if version.score is None else f"; F1 {version.score:.1f} on its examples"
    return f"v{version.version}, {origin}{score}"


def in_words(why: Explanation, *, brief: bool = False) -> str:
    """`brief` leaves out the earlier rule versions and the similar events."""
    trigger = f' ("{why.trigger.text}")' if why.trigger else ""
    review = f", {why.review} by a user" if why.review else ""
    lines = [f"{why.document}, event {why.event}: {why.type}{trigger}. Run {why.run}{review}."]
    for value in why.values:
        lines += [f"{why.role} is {_value(value, why)}.", f"  Evidence: {quoted([value.sentence])}"]
    if not why.values:
        lines.append(f"{why.role} is empty: {why.empty_because}.")
        lines += [f"  The event's sentence: {quoted([why.sentence])}"] if why.sentence else []
    for change in why.changes:
        kind = VOCABULARY.get(name_of(change.check))
        check = f"{change.check} ({kind.meaning})" if kind else change.check
        lines.append(f"The check {check} turned {quoted(change.before)} into {quoted(change.after)}.")
    for other in why.alternatives:
        probability = "" if other.probability is None else f" (probability {other.probability:.2f})"
        lines.append(f"Not {quoted([other.text])}: {other.reason}{probability}.")
    lines += _rules(why, brief)
    if why.demonstrations and not brief:
        lines.append(f"The LLM was also shown the labelled events {', '.join(why.demonstrations)}.")
    for instance in [] if brief else why.instances:
        labelled = f"{why.role} {quoted(instance.values.get(why.role, []))}"
        name = f"{instance.document_id}#{instance.event_index}"
        lines.append(f"Similar labelled event {name}, with {labelled}: {quoted([instance.text])}")
    for test in why.tests or []:
        lines.append(f"Without {test.without}: {quoted(test.values) if test.changed else 'the same'}.")
    if why.tests == []:
        lines.append("No sentence or check applied to this value, so there is nothing to test.")
    return "\n".join(lines)


def _value(value: Value, why: Explanation) -> str:
    source = {"llm": f"the LLM {why.llm}", "mile": "MILE", "user": "a user"}.get(
        value.source or "", value.source
    )
    name = "confidence" if value.source in why.calibrated else "uncalibrated probability"
    is_repeat = value.mile_probability == value.confidence
    figures = {
        name: value.confidence,
        "MILE's own probability": None if is_repeat else value.mile_probability,
    }
    return "; ".join(
        [
            f"{quoted([value.text])}, at characters {value.start} to {value.end}, from {source}",
            *(f"{name} {figure:.2f}" for name, figure in figures.items() if figure is not None),
        ]
    )


def _rules(why: Explanation, brief: bool) -> Iterator[str]:
    if not why.rules:
        yield "The role had no rule."
    for position, version in enumerate(why.rules[:1] if brief else why.rules):
        if position:
            yield f"Before it: {provenance(version)}."
        else:
            yield f"Rule {provenance(version)}.{'' if why.llm else ' MILE does not read its sentences.'}"
            yield from rule_lines(version.rule)
        if version.feedback and not brief:
            yield "  Its writer was shown these errors:"
            yield textwrap.indent(version.feedback, "    ")
