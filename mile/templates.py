"""The text that asks for an event's roles, and the filled template that answers it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rolecall.core.documents import Event
from rolecall.core.schema import EventType

VALUE_SEPARATOR = " |"
SLOT_END = " ;"

_SLOT = re.compile(r"\{([^{}]+)\}")
_LONGEST_DESCRIPTION = 16
_QUESTION_WORDS = {"place": "Where", "location": "Where", "date": "When", "time": "When"}


class Piece(NamedTuple):
    text: str
    role: str | None = None
    """Set where the text is a slot."""


def readable(name: str) -> str:
    """`ObservedEntity` and `observed_entity` are both `observed entity`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", name)
    return " ".join(spaced.lower().split()) or name


def prompt(event: Event, kind: EventType, roles: Sequence[str]) -> list[Piece]:
    """The schema's template if it has slots for just these roles, and otherwise a question."""
    if set(_SLOT.findall(kind.template)) == set(roles):
        parts = _SLOT.split(" " + kind.template)
        return [
            piece
            for number, part in enumerate(parts)
            for piece in (_slot(part, kind) if number % 2 else [Piece(part.rstrip())])
        ]
    # A question is what a question-answering checkpoint already knows how to read.
    asking = _QUESTION_WORDS.get(readable(roles[0]).rpartition(" ")[2]) if len(roles) == 1 else None
    pieces = []
    for number, role in enumerate(roles):
        pieces += [Piece(", the" if number else f"{asking or 'Who or what'} is the"), *_slot(role, kind)]
    trigger = f' "{" ".join(event.trigger.text.split()[:8])}"' if event.trigger else ""
    return [*pieces, Piece(f" in the {_short_name(event.type)} event{trigger}?")]


def leads(kind: EventType, roles: Sequence[str]) -> dict[str, str]:
    """What a filled template says before each role's values, in the template's order."""
    parts = _SLOT.split(kind.template)
    before: dict[str, str] = {}
    for words, role in zip(parts[::2], parts[1::2], strict=False):
        before.setdefault(role, words)
    order = [role for role in dict.fromkeys([*before, *roles]) if role in roles]
    return {role: " " + f"{before.get(role, '').strip()} {readable(role)}:".lstrip() for role in order}


def filled(kind: EventType, values: Mapping[str, Sequence[str]]) -> str:
    return "".join(
        lead + VALUE_SEPARATOR.join(f" {value}" for value in values.get(role, [])) + SLOT_END
        for role, lead in leads(kind, list(kind.roles)).items()
    )


def slot_count(kind: EventType, role: str) -> int:
    return kind.template.count(f"{{{role}}}")


def _slot(role: str, kind: EventType) -> list[Piece]:
    description = " ".join(kind.roles[role].description.split()[:_LONGEST_DESCRIPTION]).rstrip(".")
    return [Piece(f" {readable(role)}", role), Piece(f" ({description})" if description else "")]


def _short_name(event_type: str) -> str:
    """The most specific part of a dotted name that is a word."""
    parts = [part for part in event_type.split(".") if re.search(r"\w\w", part)]
    return readable(parts[-1] if parts else event_type)
