"""A role's rule: three sentences for the model, and checks for the code."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, RootModel, field_validator

from rolecall.core.checks import Change, Checks, enforce
from rolecall.core.documents import Argument, Mention
from rolecall.core.files import parse_yaml

LEVELS = ("semantics", "validity", "span")


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    semantics: str = ""
    """What the role means in this type of event."""
    validity: str = ""
    """When a candidate counts."""
    span: str = ""
    """Where a value starts and ends."""
    checks: Checks = ()
    locked: bool = False

    @field_validator("checks", mode="before")
    @classmethod
    def _from_one(cls, value: Any) -> Any:
        return [check for check in value.split(",") if check.strip()] if isinstance(value, str) else value

    @property
    def prose(self) -> dict[str, str]:
        return {level: text for level in LEVELS if (text := getattr(self, level))}

    def changed(self, **fields: object) -> "Rule":
        return Rule.model_validate(dict(self) | fields)


RuleSet = dict[str, dict[str, Rule]]
"""By event type, then by role."""


class Revision(BaseModel):
    """One version of a rule, and how it came about."""

    type: str
    role: str
    rule: Rule
    origin: Literal["seed", "refine", "checks", "best", "user"]
    round: int | None = None
    feedback: str = ""
    """The errors that the writer was shown."""
    examples: list[str] = []
    """The labelled events that the writer was shown, each as `document#event`."""
    score: float | None = None
    """The role's F1 with this version, on the examples in use at the time."""
    model: str | None = None
    accepted: bool = True


def apply_checks(
    rules: Mapping[str, Rule], mention: Mention, answers: Sequence[Argument]
) -> tuple[list[Argument], list[Change]]:
    """An event's arguments after every role's checks."""
    arguments, changes = [], []
    for role in dict.fromkeys(answer.role for answer in answers):
        values, made = enforce(rules[role].checks if role in rules else (), role, mention, answers)
        arguments += values
        changes += made
    return arguments, changes


def rule_lines(rule: Rule) -> list[str]:
    parts = rule.prose | {"checks": ", ".join(rule.checks)}
    return [f"  {name:<10} {text}" for name, text in parts.items() if text]


def plain(rule: Rule) -> dict[str, Any]:
    return rule.model_dump(mode="json", exclude=set() if rule.locked else {"locked"})


def to_yaml(rules: RuleSet) -> str:
    """Sorted, with no times or ids, so that it diffs well."""
    tree = {kind: {role: plain(rules[kind][role]) for role in sorted(rules[kind])} for kind in sorted(rules)}
    return yaml.safe_dump(tree, allow_unicode=True, sort_keys=False, width=100_000)


def from_yaml(text: str, source: str) -> RuleSet:
    return parse_yaml(text, source, RootModel[RuleSet]).root
