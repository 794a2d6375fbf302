"""Which event types exist, and which roles each has."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from rolecall.core import limits
from rolecall.core.documents import Document, Event, mentions
from rolecall.core.errors import InputError

log = logging.getLogger(__name__)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Names that differ only in letter case, width, spacing or a final full stop are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def spelling(name: str, known: Iterable[str]) -> str | None:
    """How `known` spells this name, if it has it."""
    return next((candidate for candidate in known if fold(candidate) == fold(name)), None)


class Role(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""
    type: Literal["date", "number"] | None = Field(default=None, exclude_if=lambda value: value is None)
    """Outputs also give the role's values in a standard form. No model is shown this."""

    @field_validator("type", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return fold(value) or None if isinstance(value, str) else value

    @model_validator(mode="before")
    @classmethod
    def _from_description(cls, value: Any) -> Any:
        if value in ("date", "number"):
            return {"description": value, "type": value}
        return {"description": value or ""} if value is None or isinstance(value, str) else value


class EventType(BaseModel):
    model_config = ConfigDict(extra="forbid")

    roles: dict[str, Role] = {}
    description: str = ""
    template: str = ""
    """A sentence with a `{role}` slot for each argument. A role may have several slots."""
    category: str = ""
    trigger: bool = Field(default=True, exclude_if=bool)
    """False if the type has no trigger. A document then holds one such event at most."""

    @model_validator(mode="before")
    @classmethod
    def _from_roles(cls, value: Any) -> Any:
        return {"roles": value} if isinstance(value, list) else value

    @field_validator("roles", mode="before")
    @classmethod
    def _from_names(cls, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        entries = [item if isinstance(item, dict) else {item: None} for item in value]
        return {name: role for entry in entries for name, role in entry.items()}

    @model_validator(mode="after")
    def _slots_are_roles(self) -> Self:
        limits.check(len(self.roles), limits.ROLES, "roles in one type")
        for slot in re.findall(r"\{([^{}]+)\}", self.template):
            role = spelling(slot, self.roles)
            if role is None:
                raise ValueError(f"the template has a slot {{{slot}}}, which is not one of the roles")
            self.template = self.template.replace(f"{{{slot}}}", f"{{{role}}}")
        return self


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid")

    types: dict[str, EventType] = Field(default={}, max_length=limits.TYPES)

    def merged(self, newer: "Schema") -> "Schema":
        """This schema with `newer`'s definitions on top. Names keep their spelling, since rules go by it."""
        types = dict(self.types)
        for given, kind in newer.types.items():
            name = spelling(given, types) or given
            known = types[name].roles if name in types else {}
            roles = {spelling(role, known) or role: about for role, about in kind.roles.items()}
            types[name] = EventType(**dict(kind) | {"roles": roles})
        return Schema(types=types)

    def covering(self, documents: Sequence[Document]) -> "Schema":
        """This schema plus every type and role that the labels use."""
        schema = self.model_copy(deep=True)
        names = {fold(name): name for name in schema.types}
        after_trigger: dict[tuple[str, str], list[bool]] = {}
        for mention in mentions(documents):
            event = mention.event
            name = names.setdefault(fold(event.type), event.type)
            roles = schema.types.setdefault(name, EventType()).roles
            for argument in event.arguments:
                role = spelling(argument.role, roles) or argument.role
                roles.setdefault(role, Role())
                after_trigger.setdefault((name, role), []).append(
                    bool(event.trigger and event.trigger.start < argument.start)
                )
                if len(roles) > limits.ROLES:
                    raise InputError(f"{mention.document.origin}: {name} has more than {limits.ROLES} roles")
            if len(names) > limits.TYPES:
                raise InputError(f"{mention.document.origin}: more than {limits.TYPES:,} event types")
        uses = Counter(fold(role) for kind in schema.types.values() for role in kind.roles)
        for name in schema.types.keys() - self.types.keys():
            # Models answer best in a sentence's order, with what most types share (a place) last.
            kind = schema.types[name]
            rank = {
                r: (uses[fold(r)] > len(schema.types) / 2, fmean(after_trigger[name, r])) for r in kind.roles
            }
            kind.roles = dict(sorted(kind.roles.items(), key=lambda item: rank[item[0]]))
        added = [
            f"{name}/{r}"
            for name, kind in self.types.items()
            for r in schema.types[name].roles
            if r not in kind.roles
        ]
        if added:
            log.warning("The labels add roles that the schema lacks: %s", ", ".join(added))
        return schema

    def respell(self, documents: Sequence[Document]) -> list[Document]:
        """The documents, with each known type and role spelled as it is here."""
        types = {fold(name): name for name in self.types}

        def respelled(event: Event) -> Event:
            name = types.get(fold(event.type))
            if name is None:
                return event
            roles = self.types[name].roles
            arguments = [
                a if a.role in roles else a.model_copy(update={"role": spelling(a.role, roles) or a.role})
                for a in event.arguments
            ]
            return event.model_copy(update={"type": name, "arguments": arguments})

        return [
            d.model_copy(update={"events": [respelled(e) for e in d.events]}) if d.events else d
            for d in documents
        ]
