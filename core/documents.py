"""Documents and their events. Offsets count code points, end exclusive."""

from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Span(BaseModel):
    """A piece of a document's text."""

    model_config = ConfigDict(frozen=True)

    text: str
    start: int
    end: int

    @staticmethod
    def of(text: str, start: int, end: int) -> "Span":
        return Span(text=text[start:end], start=start, end=end)

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def distance(self, other: "Span | None") -> int:
        """Characters between two spans, or from the start of the text if there is no other."""
        return self.start if other is None else max(other.start - self.end, self.start - other.end, 0)


class Argument(Span):
    """A span that fills a role."""

    role: str
    confidence: float | None = None
    """The model's own probability for the value, where the backend gives one."""
    source: str | None = None
    """What produced the value."""

    def moved(self, text: str, start: int, end: int) -> "Argument":
        return self.model_copy(update={"text": text[start:end], "start": start, "end": end})

    def to_json(self) -> dict[str, Any]:
        record = {"role": self.role, "text": self.text, "start": self.start, "end": self.end}
        return record | {"confidence": self.confidence, "source": self.source} if self.source else record


class Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    type: str
    trigger: Span | None = None
    arguments: list[Argument] = []
    confidence: float | None = None
    """For an event that was found and not given, the probability that it is one."""
    review: Literal["accepted", "corrected"] | None = None
    """What a user made of it. A value that the user set has the source `user`."""
    fields: dict[str, Any] = {}
    """The user's other keys, which pass through."""

    def to_json(self) -> dict[str, Any]:
        trigger = {"trigger": self.trigger.model_dump()} if self.trigger else {}
        record = {
            "type": self.type,
            **trigger,
            "arguments": [a.to_json() for a in self.arguments],
            **self.model_dump(include={"confidence", "review"}, exclude_none=True),
        }
        return record | beside(record, self.fields)


class Document(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    text: str
    events: list[Event] | None = None
    """None when nobody has said which events the text holds; empty when it holds none."""
    status: Literal["ok", "failed"] | None = None
    error: str | None = None
    file: str | None = None
    """The file that the text was read from, unless that was JSON."""
    page_starts: list[int] = []
    """The offset at which each page starts, for a PDF."""
    all_events_marked: bool = False
    """The labels list every event in the text, so what is not marked is not an event."""
    fields: dict[str, Any] = {}
    """The user's other keys, which pass through."""
    origin: str = ""
    """File and line, for messages."""

    def page_of(self, offset: int) -> int | None:
        """Counted from 1."""
        return bisect_right(self.page_starts, offset) or None

    def dump(self) -> bytes:
        """One line for a scratch file, which `model_validate_json` reads back whole."""
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = {"id": self.id, "text": self.text}
        if self.events is not None:
            record["events"] = [event.to_json() for event in self.events]
        for event in record.get("events", []) if self.page_starts else []:
            for span in filter(None, [event.get("trigger"), *event["arguments"]]):
                span["page"] = self.page_of(span["start"])
        known = ("status", "error", "file", "page_starts", "all_events_marked")
        record |= {name: value for name in known if (value := getattr(self, name))}
        # A result owns the name `error` even when it has none.
        return record | beside([*record, "error"] if self.status else record, self.fields)


def beside(taken: Collection[str], fields: dict[str, Any]) -> dict[str, Any]:
    """The user's fields, where one whose name is taken steps aside as `input_<name>`."""
    renamed = {}
    for given, value in fields.items():
        name = given
        while name in taken or name in renamed or (name != given and name in fields):
            name = f"input_{name}"
        renamed[name] = value
    return renamed


@dataclass(frozen=True)
class Mention:
    """One event in its document: the unit that models read."""

    document: Document
    index: int

    @property
    def event(self) -> Event:
        return (self.document.events or [])[self.index]

    @property
    def key(self) -> str:
        return f"{self.document.id}#{self.index}"


def mentions(documents: Iterable[Document]) -> list[Mention]:
    return [Mention(document, index) for document in documents for index in range(len(document.events or []))]
