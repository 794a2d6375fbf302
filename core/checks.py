"""The vocabulary of checks: span and validity rules that code enforces on any model's answers."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from rolecall.core.documents import Argument, Mention
from rolecall.core.scoring import of_role
from rolecall.core.text import is_word_edge, sentence_around, words

_PREPOSITIONS = "in|at|on|near|from|to|into|by|with|for|of|against|across|inside|outside|during|using"
_NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|"
    "(?:twen|thir|for|fif|six|seven|eigh|nine)ty|dozens?|hundreds?|thousands?|[mb]illions?"
)
_NUMERAL = rf"(?:\d+(?:[.,]\d+)*|\b(?:{_NUMBER_WORDS})\b)"
_NUMBER = re.compile(rf"{_NUMERAL}(?:[ -]{_NUMERAL})*", re.I)
_COORDINATOR = re.compile(r"\s*,\s+(?:and\s+|or\s+)?|\s+(?:and|or|&)\s+|、")
_ARTICLE_BEFORE = re.compile(r"\b(?:the|an?)\s$", re.I)
_PRONOUN = re.compile(r"[Hh]e|[Ss]he|[Ii]t|[Tt]hey|[Ww]e|I|[Yy]ou|him|her|them|us|me|who|which|that|[Tt]his")


@dataclass(frozen=True)
class Scene:
    """What a check may look at besides the values of its role."""

    mention: Mention
    answers: Sequence[Argument]
    """Every role's values, before any check."""
    limit: float

    @property
    def text(self) -> str:
        return self.mention.document.text


Enforce = Callable[[list[Argument], Scene], list[Argument]]


@dataclass(frozen=True)
class Kind:
    meaning: str
    enforce: Enforce
    limits: tuple[float, ...] = ()
    """For a check that takes a number, the numbers that learning tries."""
    filters: bool = False
    """It drops values rather than reshaping them."""


class Change(BaseModel):
    role: str
    check: str
    before: list[str]
    after: list[str]


def _narrow(pattern: str | re.Pattern[str]) -> Enforce:
    """Keeps the part of each value that the pattern finds: its group, or else all that it matches."""
    compiled = re.compile(pattern, re.I | re.S) if isinstance(pattern, str) else pattern

    def narrowed(value: Argument, text: str) -> Argument:
        found = compiled.search(value.text)
        start, end = (value.start + edge for edge in found.span(compiled.groups)) if found else (0, 0)
        whole_words = start < end and is_word_edge(text, start) and is_word_edge(text, end)
        return value.moved(text, start, end) if whole_words else value

    return lambda values, scene: [narrowed(value, scene.text) for value in values]


def _keep(test: Callable[[Argument, Scene], object]) -> Enforce:
    return lambda values, scene: [value for value in values if test(value, scene)]


def _add_article(values: list[Argument], scene: Scene) -> list[Argument]:
    articles = (_ARTICLE_BEFORE.search(scene.text, max(v.start - 4, 0), v.start) for v in values)
    return [v.moved(scene.text, a.start(), v.end) if a else v for v, a in zip(values, articles, strict=True)]


def _split(values: list[Argument], scene: Scene) -> list[Argument]:
    parts = []
    for value in values:
        joints = [joint.span() for joint in _COORDINATOR.finditer(scene.text, value.start, value.end)]
        # A lone comma is more often "Homs, Syria" than a list.
        is_list = any(scene.text[start:end].strip() != "," for start, end in joints)
        edges = [value.start, *(edge for joint in joints if is_list for edge in joint), value.end]
        parts += [
            value.moved(scene.text, s, e) for s, e in zip(edges[::2], edges[1::2], strict=True) if s < e
        ]
    return parts


def _join(values: list[Argument], scene: Scene) -> list[Argument]:
    joined: list[Argument] = []
    for value in sorted(values, key=lambda v: v.start):
        if joined and _COORDINATOR.fullmatch(scene.text[joined[-1].end : value.start]):
            joined[-1] = joined[-1].moved(scene.text, joined[-1].start, value.end)
        else:
            joined.append(value)
    return joined


def _nearest(values: list[Argument], scene: Scene) -> list[Argument]:
    return sorted(values, key=lambda value: value.distance(scene.mention.event.trigger))[:1]


def _in_trigger_sentence(value: Argument, scene: Scene) -> bool:
    trigger = scene.mention.event.trigger
    start, end = sentence_around(scene.text, trigger) if trigger else (0, len(scene.text))
    return start <= value.start < end


def _off_trigger(value: Argument, scene: Scene) -> bool:
    trigger = scene.mention.event.trigger
    return not (trigger and value.overlaps(trigger))


def _owns_its_words(value: Argument, scene: Scene) -> bool:
    rivals = [answer for answer in scene.answers if answer.overlaps(value)]
    return not rivals or max(rivals, key=lambda answer: answer.confidence or 0).role == value.role


def _confident(value: Argument, scene: Scene) -> bool:
    # Learned on the LLM's probabilities, which mean nothing for another source's.
    return value.confidence is None or value.source not in (None, "llm") or value.confidence >= scene.limit


# Checks apply in this order, whatever order a rule lists them in.
VOCABULARY = {
    "min_confidence": Kind(
        "drop a value that the LLM gave a lower probability than this",
        _keep(_confident),
        limits=(0.01, 0.03, 0.06, 0.1, 0.15, 0.2),
        filters=True,
    ),
    "drop_preposition": Kind("drop a leading preposition", _narrow(rf"^(?:{_PREPOSITIONS})\s+(.+)")),
    "split_coordination": Kind("give each member of a list its own value", _split),
    "join_coordination": Kind("make one value of neighbours joined by a comma, 'and' or 'or'", _join),
    "drop_article": Kind("drop a leading 'a', 'an' or 'the'", _narrow(r"^(?:the|an?)\s+(.+)")),
    "drop_determiner": Kind(
        "drop a leading possessive or demonstrative, such as 'their' or 'this'",
        _narrow(r"^(?:his|her|its|their|our|my|your|this|that|these|those|some)\s+(.+)"),
    ),
    "add_article": Kind("take in an 'a', 'an' or 'the' that stands just before", _add_article),
    "drop_clause": Kind(
        "end before a comma, a bracket or a relative clause",
        _narrow(r"^(.+?)(?:\s*,\s|\s*\(|\s+(?:who|which|that|where)\s)"),
    ),
    "drop_modifier": Kind("end before the first preposition", _narrow(rf"^(.+?)\s+(?:{_PREPOSITIONS})\s")),
    "drop_punctuation": Kind(
        "drop quotes around a value, and a comma or possessive ending after it",
        _narrow(r"^[\s\"“‘']*(.+?)(?:\s?['’]s)?[\s\"”’',;:!?]*$"),
    ),
    "keep_number": Kind("keep only the number", _narrow(_NUMBER)),
    "keep_name": Kind(
        "keep only the capitalised words that end the value",
        _narrow(re.compile(r"(?<!\S)([A-ZÀ-Þ]\S*(?: [A-ZÀ-Þ]\S*)*)$")),
    ),
    "keep_last_word": Kind("keep only the last word", _narrow(r"(\S+)$")),
    "not_trigger": Kind("drop a value that overlaps the trigger", _keep(_off_trigger), filters=True),
    "no_pronoun": Kind("drop a pronoun", _keep(lambda v, _: not _PRONOUN.fullmatch(v.text)), filters=True),
    "needs_name": Kind(
        "drop a value with no capital letter", _keep(lambda v, _: v.text != v.text.lower()), filters=True
    ),
    "needs_number": Kind(
        "drop a value with no number", _keep(lambda v, _: _NUMBER.search(v.text)), filters=True
    ),
    "max_words": Kind(
        "drop a value with more words than this",
        _keep(lambda v, scene: len(words(v.text)) <= scene.limit),
        limits=(10, 6, 4),
        filters=True,
    ),
    "same_sentence": Kind(
        "drop a value outside the trigger's sentence", _keep(_in_trigger_sentence), filters=True
    ),
    "one_role": Kind(
        "drop a value whose words a likelier or earlier role also has", _keep(_owns_its_words), filters=True
    ),
    "nearest_only": Kind("keep only the value nearest the trigger", _nearest, filters=True),
}
_POSITION = {name: position for position, name in enumerate(VOCABULARY)}


def name_of(check: str) -> str:
    return check.partition("=")[0]


def _validated(check: str) -> str:
    name, _, limit = (part.strip().lower() for part in check.partition("="))
    if name not in VOCABULARY:
        raise ValueError(f"{check!r} is not a check. The checks are {', '.join(VOCABULARY)}")
    if not VOCABULARY[name].limits:
        if limit:
            raise ValueError(f"{name} takes no number")
        return name
    if not re.fullmatch(r"\d*\.?\d+", limit):
        raise ValueError(f"{name} needs a number, as in {name}={VOCABULARY[name].limits[0]}")
    return f"{name}={float(limit):g}"


def in_order(checks: Iterable[str]) -> tuple[str, ...]:
    """One check of each kind, the last given, in the order that they apply."""
    return tuple(
        sorted({name_of(check): check for check in checks}.values(), key=lambda c: _POSITION[name_of(c)])
    )


Checks = Annotated[tuple[Annotated[str, AfterValidator(_validated)], ...], AfterValidator(in_order)]
"""Each is `name`, or `name=NUMBER`."""


def enforce(
    checks: Sequence[str], role: str, mention: Mention, answers: Sequence[Argument]
) -> tuple[list[Argument], list[Change]]:
    """One role's values after its checks, and what each check changed."""
    values, changes = of_role(answers, role), []
    for check in checks if values else ():
        if (checked := changed_by(check, values, mention, answers)) is not None:
            before, after = [v.text for v in values], [v.text for v in checked]
            changes.append(Change(role=role, check=check, before=before, after=after))
            values = distinct(checked)
    return values, changes


def changed_by(
    check: str, values: list[Argument], mention: Mention, answers: Sequence[Argument]
) -> list[Argument] | None:
    """What one check makes of a role's values, or None if it leaves them as they are."""
    name, _, limit = check.partition("=")
    checked = VOCABULARY[name].enforce(values, Scene(mention, answers, float(limit or 0)))
    return checked if checked != values and set(checked) != set(values) else None


def distinct(values: Iterable[Argument]) -> list[Argument]:
    return list({(value.start, value.end): value for value in values}.values())
