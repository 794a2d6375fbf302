"""Recalls the stored rules that are nearest in meaning to some roles."""

from typing import Any

from langchain_core.tools import BaseTool, tool

from rolecall.memory.rule_index import RuleIndex, subject

NEAREST = 2
LEAST_SIMILARITY = 0.35


def rule_recall_tool(index: RuleIndex) -> BaseTool:
    @tool
    def recall_rules(roles: list[tuple[str, str]]) -> list[list[dict[str, Any]]]:
        """For each pair of event type and role, find rules already learned for similar roles."""
        found = index.search([subject(event_type, role) for event_type, role in roles], NEAREST)
        fields = {"type", "role", "rule", "version", "similarity"}
        return [
            [
                match.model_dump(mode="json", include=fields)
                for match in matches
                if match.similarity >= LEAST_SIMILARITY
            ]
            for matches in found
        ]

    return recall_rules
