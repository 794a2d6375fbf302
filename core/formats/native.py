"""Rolecall's own JSON Lines. The other readers translate their records into this shape."""

import logging
from collections.abc import Callable
from enum import Enum, auto
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from rolecall.core import limits
from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.grounding import absence, ground
from rolecall.core.schema import fold

log = logging.getLogger(__name__)

Record = dict[str, Any]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_DOCUMENT_KEYS: dict[str, Callable[[Any], bool]] = {
    "status": lambda value: value in ("ok", "failed"),
    "file": lambda value: isinstance(value, str) and value != "",
    "page_starts": lambda v: isinstance(v, list) and v[:1] == [0] and all(type(n) is int for n in v),
    "all_events_marked": lambda value: value is True,
}
_EVENT_KEYS: dict[str, Callable[[Any], bool]] = {
    "confidence": lambda value: isinstance(value, float) and 0 <= value <= 1,
    "review": lambda value: value in ("accepted", "corrected"),
}


class Absent(Enum):
    """What to do with an argument that is not in its text."""

    REFUSE = auto()
    DROP = auto()
    """For public data sets, which the user cannot be asked to fix."""
    KEEP_EMPTY = auto()
    """For results being scored, where an invented value must count as wrong."""
    IGNORE_ALL = auto()
    """For inputs to extraction, whose arguments are not read."""


class _Written(BaseModel):
    """A record as people write it: keys in any letter case, null for a missing value."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, value: Any) -> Any:
        if isinstance(value, str) and issubclass(cls, _Span):
            return {"text": value}
        if not isinstance(value, dict):
            raise ValueError("expected a JSON object")
        known = cls.model_fields
        tidy = {fold(k) if fold(k) in known and fold(k) not in value else k: v for k, v in value.items()}
        return {key: item for key, item in tidy.items() if item is not None or key not in known}


class _Span(_Written):
    text: str | None = None
    start: int | None = None
    end: int | None = None

    def locate(self, text: str, trigger: Span | None = None) -> Span | None:
        if self.start is None:
            return ground(text, self.text or "", trigger)
        end = self.start + len(self.text or "") if self.end is None else self.end
        if not 0 <= self.start <= end <= len(text):
            raise ValueError(f"offsets {self.start} to {end} are outside the text")
        span = Span.of(text, self.start, end)
        if self.text is not None and self.text != span.text:
            # An editor may have restyled quotes and spaces, or decomposed accents, since it was labelled.
            there = normalize("NFC", text)[self.start : end]
            if (same := ground(there, self.text)) and same.text == there:
                return ground(text, there, span)
            raise ValueError(
                f"offsets {self.start} to {end} hold {span.text!r}, not {self.text!r}. "
                "They count characters from 0, end exclusive; leave them out to have them found"
            )
        return span

    @property
    def blank(self) -> bool:
        return self.start is None and not (self.text or "").strip()


class _Argument(_Span):
    role: Name
    text: str | None = None
    confidence: float | None = None
    source: str | None = None

    @model_validator(mode="after")
    def _has_a_value(self) -> "_Argument":
        if self.text is None and self.start is None and self.model_extra:
            raise ValueError(f"the value goes under 'text', not {next(iter(self.model_extra))!r}")
        return self


class _Event(_Written):
    type: Name
    trigger: _Span | None = None
    arguments: list[_Argument] = []


class _Document(_Written):
    id: Name | None = None
    text: str
    events: list[_Event] | None = None


def build(record: Record, origin: str, default_id: str, absent: Absent) -> Document:
    written = _Document.model_validate(record)
    limits.check(len(written.text), limits.TEXT_CHARACTERS, "characters in one document")
    fields = dict(written.model_extra or {})
    ours = _take(fields, _DOCUMENT_KEYS)
    if "status" in ours:
        ours |= _take(fields, {"error": lambda value: value is None or isinstance(value, str)})
    events = [_event(event, written.text, origin, absent) for event in written.events or []]
    return Document(
        id=written.id or default_id,
        text=written.text,
        events=None if written.events is None else events,
        fields=fields,
        origin=origin,
        **ours,
    )


def _take(fields: Record, keys: dict[str, Callable[[Any], bool]]) -> Record:
    """Removes the keys that hold what we would write there. With any other value, the key is the user's."""
    limits.check_nesting(fields)
    return {key: fields.pop(key) for key, is_ours in keys.items() if key in fields and is_ours(fields[key])}


def _event(written: _Event, text: str, origin: str, absent: Absent) -> Event:
    trigger = None
    if written.trigger and not written.trigger.blank:
        trigger = written.trigger.locate(text)
        if trigger is None:
            raise ValueError(absence(text, "trigger", written.trigger.text or ""))
    arguments = []
    for argument in written.arguments:
        if argument.blank or absent is Absent.IGNORE_ALL:
            continue
        span = argument.locate(text, trigger)
        if span is None and absent is not Absent.KEEP_EMPTY:
            problem = absence(text, argument.role, argument.text or "")
            if absent is Absent.REFUSE:
                raise ValueError(problem)
            log.warning("%s: %s, so it is left out", origin, problem)
            continue
        span = span or Span.of(text, 0, 0)
        arguments.append(
            Argument(role=argument.role, confidence=argument.confidence, source=argument.source, **vars(span))
        )
    fields = dict(written.model_extra or {})
    ours = _take(fields, _EVENT_KEYS)
    return Event(type=written.type, trigger=trigger, arguments=arguments, fields=fields, **ours)
