"""Which event types exist, and which roles each has."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from rolecall.core.documents import Document, Event, mentions

log = logging.getLogger(__name__)


def fold(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(name.casefold().split())


def spelling(name: str, known: Iterable[str]) -> str | None:
    """How `known` spells this name, if it has it."""
    return next((candidate for candidate in known if fold(candidate) == fold(name)), None)


class Role(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_description(cls, value: Any) -> Any:
        return {"description": value or ""} if value is None or isinstance(value, str) else value


class EventType(BaseModel):
    model_config = ConfigDict(extra="forbid")

    roles: dict[str, Role] = {}
    description: str = ""
    template: str = ""
    """A sentence with a `{role}` slot for each argument. A role may have several slots."""
    category: str = ""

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
        for slot in re.findall(r"\{([^{}]+)\}", self.template):
            role = spelling(slot, self.roles)
            if role is None:
                raise ValueError(f"the template has a slot {{{slot}}}, which is not one of the roles")
            self.template = self.template.replace(f"{{{slot}}}", f"{{{role}}}")
        return self


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid")

    types: dict[str, EventType] = {}

    def merged(self, newer: "Schema") -> "Schema":
        """This schema with `newer`'s definitions on top, keeping this one's spelling of each type."""
        renamed = {spelling(name, self.types) or name: kind for name, kind in newer.types.items()}
        return Schema(types=self.types | renamed)

    def covering(self, documents: Sequence[Document]) -> "Schema":
        """This schema plus every type and role that the labels use."""
        schema = self.model_copy(deep=True)
        added = []
        for event in (mention.event for mention in mentions(documents)):
            name = spelling(event.type, schema.types) or event.type
            roles = schema.types.setdefault(name, EventType()).roles
            for argument in event.arguments:
                if spelling(argument.role, roles) is None:
                    roles[argument.role] = Role()
                    added += [f"{name}/{argument.role}"] if name in self.types else []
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
