"""Recalls the stored rules that are nearest in meaning to some roles."""

from collections.abc import Sequence

from rolecall.core.rules import Revision
from rolecall.memory.rule_index import RuleIndex, subject

NEAREST = 2
LEAST_SIMILARITY = 0.35
_SEARCHED = 12


def recall(index: RuleIndex, roles: Sequence[tuple[str, str]]) -> list[list[Revision]]:
    """For each pair of event type and role, the nearest rules of other types, or of other projects."""
    found = index.search([subject(event_type, role) for event_type, role in roles], _SEARCHED)
    return [
        [
            Revision(type=match.type, role=match.role, rule=match.rule, origin="seed")
            for match in matches
            if match.similarity >= LEAST_SIMILARITY and (match.from_team or match.type != event_type)
        ][:NEAREST]
        for (event_type, _), matches in zip(roles, found, strict=True)
    ]
