"""A user's verdicts on a document's events, and how they carry over to a new extraction of its text."""

from typing import Literal

from pydantic import BaseModel

from rolecall.core.documents import Document, Event
from rolecall.core.schema import fold

State = Literal["new", "started", "done"]


class Verdict(BaseModel):
    """One event, as a model gave it and as the user left it."""

    was: Event | None
    """None if the user added it."""
    now: Event | None
    """None if the user deleted it. Without `review`, it is still the model's guess."""
    answer: int | None = None
    """Which of the current result's events it stands for."""

    @property
    def is_given(self) -> bool:
        return self.now is None or self.now.review is not None


class Verdicts(BaseModel):
    events: list[Verdict] = []
    finished: bool = False
    """The user has accepted the whole document."""
    searched: bool = False
    """It came with no list of events, so finishing it says that none is missing."""

    @property
    def shown(self) -> list[Verdict]:
        return [verdict for verdict in self.events if verdict.now]

    @property
    def reviewed(self) -> list[Event]:
        return [verdict.now for verdict in self.events if verdict.now and verdict.is_given]

    @property
    def state(self) -> State:
        given = [verdict.is_given for verdict in self.events]
        if self.finished and all(given):
            return "done"
        return "started" if self.finished or any(given) else "new"

    @property
    def has_corrections(self) -> bool:
        return any(verdict.now is None or verdict.now.review == "corrected" for verdict in self.events)

    def over(self, answers: list[Event]) -> "Verdicts":
        """These verdicts on another result for the same text. Each stays, whether its event does or not."""
        pairs = self._pair(answers)
        events = []
        for position, verdict in enumerate(self.events):
            index = pairs.get(position)
            answer = None if index is None else answers[index]
            if verdict.is_given:
                now = verdict.now
                if now and answer:
                    now = now.model_copy(update={"fields": now.fields | answer.fields})
                events.append(Verdict(was=verdict.was or answer, now=now, answer=index))
            elif answer:
                events.append(_guess(answer, index))
        paired = set(pairs.values())
        events += [_guess(answer, index) for index, answer in enumerate(answers) if index not in paired]
        return self.model_copy(update={"events": events})

    def applied(self, document: Document) -> Document:
        """The document that these verdicts are over, with the user's events in place of the model's."""
        if not (self.events or self.finished):
            return document
        mended = {"status": "ok", "error": None} if document.status and self.state == "done" else {}
        return document.model_copy(update={"events": [verdict.now for verdict in self.shown], **mended})

    def _pair(self, answers: list[Event]) -> dict[int, int]:
        """The answer that each verdict stands for, the likest pairs first."""
        candidates = [
            (likeness, event is verdict.was, -abs(position - index), position, index)
            for position, verdict in enumerate(self.events)
            for event in (verdict.was, verdict.now)
            for index, answer in enumerate(answers)
            if event and (likeness := _likeness(event, answer))
        ]
        pairs: dict[int, int] = {}
        taken: set[int] = set()
        for *_, position, index in sorted(candidates, reverse=True):
            if position not in pairs and index not in taken:
                pairs[position] = index
                taken.add(index)
        return pairs


def _guess(answer: Event, index: int | None) -> Verdict:
    # An input that was exported from a review still has its marks, which say nothing of new answers.
    return Verdict(was=answer, now=answer.model_copy(update={"review": None}), answer=index)


def _likeness(one: Event, other: Event) -> tuple[int, int] | None:
    """How far two events' triggers agree, and how many values they share. None if they are not one event."""
    if fold(one.type) != fold(other.type):
        return None
    if one.trigger and other.trigger and not one.trigger.overlaps(other.trigger):
        return None
    shared = sum(any(a.role == b.role and a.overlaps(b) for b in other.arguments) for a in one.arguments)
    if one.trigger == other.trigger:
        return 2, shared
    return (1 if one.trigger and other.trigger else 0), shared
