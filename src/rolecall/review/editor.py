"""The edits that a user makes to one document."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel

from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.errors import InputError
from rolecall.core.fingerprint import fingerprint
from rolecall.core.grounding import ground
from rolecall.core.schema import EventType, spelling
from rolecall.core.verdicts import State, Verdict, Verdicts
from rolecall.memory.corrections import Corrections
from rolecall.memory.listing import Listing
from rolecall.memory.record import Record
from rolecall.review import schemas

Where = tuple[int, int] | str
"""Offsets in code points, end exclusive; or words, which are looked for nearest the trigger."""


class Outdated(InputError):
    """The document is no longer as the user saw it."""


class Reviewed(BaseModel):
    document: Document
    """With the user's corrections."""
    version: str
    state: State
    is_extracted: bool
    deleted: list[Event]
    last_edit: str | None
    """What `undo` would take back."""
    earlier_texts: int
    """How many other texts were reviewed under this id. Their corrections are labels, and are not applied."""


class Editor:
    """Events and values go by their position in `Reviewed.document`. An edited event counts as reviewed."""

    def __init__(self, record: Record, document: str, version: str | None) -> None:
        self._record, self._id, self._version = record, document, version
        self._listing, self._corrections = Listing(record), Corrections(record)

    def view(self) -> Reviewed:
        source, verdicts = self._current()
        others = [found for found in self._corrections.texts(self._id) if found.text != source.text]
        return Reviewed(
            document=verdicts.applied(source),
            version=_version(source, verdicts),
            state=verdicts.state,
            is_extracted=not self._listing.added(self._id),
            deleted=[verdict.was for verdict in verdicts.events if verdict.was and not verdict.now],
            last_edit=self._corrections.last_edit(source),
            earlier_texts=len(others),
        )

    def accept(self, event: int | None = None) -> None:
        """Accepts an event. With none named, accepts them all and says that no other is missing."""
        with self._change("accept the document" if event is None else "accept an event") as (_, verdicts):
            for verdict in verdicts.shown if event is None else [_shown(verdicts, event)[0]]:
                if verdict.now and not verdict.now.review:
                    verdict.now = verdict.now.model_copy(update={"review": "accepted"})
            if event is None:
                given = self._listing.as_input(self._id)
                verdicts.finished, verdicts.searched = True, not (given and given.events)

    def add_value(self, event: int, role: str, where: Where) -> None:
        with self._change("add a value") as (text, verdicts):
            verdict, now = _shown(verdicts, event)
            value = self._value(verdict, now, role, _locate(text, where, now.trigger))
            _correct(verdict, now, arguments=[*now.arguments, value])

    def fix_value(self, event: int, value: int, where: Where | None = None, role: str | None = None) -> None:
        """Moves a value to other words, to another role, or both."""
        with self._change("fix a value") as (text, verdicts):
            verdict, now = _shown(verdicts, event)
            old, arguments = _argument(now, value), list(now.arguments)
            span = old if where is None else _locate(text, where, now.trigger)
            arguments[value] = self._value(verdict, now, role or old.role, span)
            _correct(verdict, now, arguments=arguments)

    def delete_value(self, event: int, value: int) -> None:
        with self._change("delete a value") as (_, verdicts):
            verdict, now = _shown(verdicts, event)
            gone = _argument(now, value)
            _correct(verdict, now, arguments=[argument for argument in now.arguments if argument is not gone])

    def add_event(self, event_type: str, trigger: Where | None = None) -> None:
        with self._change("add an event") as (text, verdicts):
            name, kind = self._type(event_type)
            span = _locate(text, trigger, None) if trigger is not None and kind.trigger else None
            added = Event(type=name, trigger=span, review="corrected")
            verdicts.events.append(Verdict(was=None, now=added))

    def fix_event(self, event: int, event_type: str | None = None, trigger: Where | None = None) -> None:
        """Changes the type or the trigger. Values stay where the new type has their role."""
        with self._change("fix an event") as (text, verdicts):
            verdict, now = _shown(verdicts, event)
            changes: dict[str, object] = {}
            if trigger is not None:
                changes["trigger"] = _locate(text, trigger, now.trigger)
            if event_type is not None:
                changes["type"], kind = self._type(event_type)
                changes["arguments"] = [
                    argument.model_copy(update={"role": role})
                    for argument in now.arguments
                    if (role := spelling(argument.role, kind.roles))
                ]
            _correct(verdict, now, **changes)

    def delete_event(self, event: int) -> None:
        with self._change("delete an event") as (_, verdicts):
            verdict = _shown(verdicts, event)[0]
            verdict.now = None
            verdicts.events = [other for other in verdicts.events if other.was or other.now]

    def undo(self) -> None:
        """Takes back this document's latest edit, if it has one."""
        with self._record.transaction():
            self._corrections.undo(self._as_seen()[0])
            self._listing.refresh(self._id)

    def _current(self) -> tuple[Document, Verdicts]:
        source = self._listing.get(self._id)
        if source is None:
            raise InputError(f"{self._record.folder} has no document {self._id!r}")
        return source, self._corrections.verdicts(source)

    def _as_seen(self) -> tuple[Document, Verdicts]:
        source, verdicts = self._current()
        if self._version not in (None, _version(source, verdicts)):
            raise Outdated(f"{self._id} has changed since it was shown, so the edit was not made")
        return source, verdicts

    @contextmanager
    def _change(self, action: str) -> Iterator[tuple[str, Verdicts]]:
        with self._record.transaction():
            source, before = self._as_seen()
            if not source.text:
                raise InputError(f"{self._id} has no text to review")
            verdicts = before.model_copy(deep=True)
            yield source.text, verdicts
            if verdicts != before:
                self._corrections.add(source, verdicts, action)
                self._listing.refresh(self._id)

    def _type(self, name: str) -> tuple[str, EventType]:
        types = schemas.in_use(self._record).types
        if known := spelling(name, types):
            return known, types[known]
        raise InputError(f"The event type {name!r} is unknown. Known types: {', '.join(types) or 'none'}")

    def _value(self, verdict: Verdict, event: Event, role: str, span: Span) -> Argument:
        kind = schemas.in_use(self._record).types.get(event.type)
        answered = verdict.was.arguments if verdict.was and verdict.was.type == event.type else []
        roles = dict.fromkeys([*(kind.roles if kind else []), *(a.role for a in event.arguments + answered)])
        if known := spelling(role, roles):
            return Argument(role=known, text=span.text, start=span.start, end=span.end, source="user")
        raise InputError(f"{event.type} has no role {role!r}. Its roles are {', '.join(roles) or 'none'}")


def _version(source: Document, verdicts: Verdicts) -> str:
    """Confidences are left out, so that a new extraction with the same answers does not refuse an edit."""
    events = [verdict.now for verdict in verdicts.events if verdict.now]
    return fingerprint(source.text, [(e.type, e.trigger, e.review, _places(e)) for e in events])


def _places(event: Event) -> list[tuple[str, int, int]]:
    return [(argument.role, argument.start, argument.end) for argument in event.arguments]


def _shown(verdicts: Verdicts, event: int) -> tuple[Verdict, Event]:
    shown = [(verdict, verdict.now) for verdict in verdicts.events if verdict.now]
    if not 0 <= event < len(shown):
        raise InputError(f"There is no event {event}: the document has {len(shown)}, counted from 0")
    return shown[event]


def _argument(event: Event, value: int) -> Argument:
    if not 0 <= value < len(event.arguments):
        raise InputError(f"There is no value {value}: the event has {len(event.arguments)}, counted from 0")
    return event.arguments[value]


def _locate(text: str, where: Where, trigger: Span | None) -> Span:
    if isinstance(where, str):
        if found := ground(text, where, trigger):
            return found
        raise InputError(f"{where!r} is not in the text")
    start, end = where
    if not (0 <= start < end <= len(text) and text[start:end].strip()):
        raise InputError(f"Offsets {start} to {end} hold no words of the text")
    words = text[start:end]
    return Span.of(text, end - len(words.lstrip()), start + len(words.rstrip()))


def _correct(verdict: Verdict, before: Event, **changes: object) -> None:
    after = before.model_copy(update=changes)
    once = dict(zip(_places(after), after.arguments, strict=True))
    is_same = (after.type, after.trigger, set(once)) == (before.type, before.trigger, set(_places(before)))
    review: Literal["accepted", "corrected"] = (before.review or "accepted") if is_same else "corrected"
    arguments = before.arguments if is_same else list(once.values())
    verdict.now = after.model_copy(update={"arguments": arguments, "review": review})
