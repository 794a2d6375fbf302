"""Works out what the names in a question stand for in this project."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rolecall.core.documents import Argument, Document, Event
from rolecall.core.grounding import ground
from rolecall.core.schema import fold, spelling
from rolecall.memory.corrections import Corrections
from rolecall.memory.listing import Listing
from rolecall.memory.record import Record

MOST_SCANNED = 1000
_AROUND_A_NAME = " \t\"'“”‘’?!.,;:()"


class Found(NamedTuple):
    document: Document
    number: int
    event: Event
    values: list[Argument]
    """Those of the event's values that were asked about."""


@dataclass
class Subjects:
    documents: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """What is none of those: a value, or something that the project does not have."""

    @classmethod
    def of(cls, record: Record, names: Sequence[str]) -> "Subjects":
        subjects, listing, types = cls(), Listing(record), record.schema.types
        roles = [role for kind in types.values() for role in kind.roles]

        def place(name: str) -> bool:
            if listing.get(name):
                subjects.documents.append(name)
            elif role := spelling(name, roles) or spelling(name.removesuffix("s"), roles):
                subjects.roles.append(role)
            elif kind := spelling(name, types) or spelling(name.removesuffix("s"), types):
                subjects.types.append(kind)
            else:
                return False
            return True

        for name in dict.fromkeys(filter(None, (name.strip(_AROUND_A_NAME) for name in names))):
            if place(name):
                continue
            # "place role" is no text's words, so it is taken apart, where "rescue team" may be a value.
            parts = [] if listing.find(name) else [part.strip(_AROUND_A_NAME) for part in name.split()]
            left = [part for part in parts if not place(part)]
            subjects.words += [name] if left == parts else [part for part in left if not part.isalpha()]
        return subjects

    @classmethod
    def renewed(cls, record: Record, names: Sequence[str], question: str) -> list[str]:
        """A name that was carried over from an earlier question yields to this one's own of its kind."""
        carried = [name for name in names if not ground(question, name)]
        if not carried:
            return list(names)
        own = cls.of(record, question.split())
        stale = [n for n in carried if (own.documents if cls.of(record, [n]).documents else own.roles)]
        return list(
            dict.fromkeys([*(name for name in names if name not in stale), *own.documents, *own.roles])
        )

    def covers(self, event_type: str, role: str | None = None) -> bool:
        return (not self.types or event_type in self.types) and (
            role is None or not self.roles or fold(role) in map(fold, self.roles)
        )

    def candidates(self, record: Record) -> list[str]:
        """The documents that may match, least certain first."""
        kind = self.types[0] if len(self.types) == 1 else None
        return list(dict.fromkeys(self.documents)) or Listing(record).find(
            " ".join(self.words), event_type=kind
        )

    def mentions(self, record: Record) -> Iterator[str]:
        """The documents whose text has the words, extracted or not."""
        for name in self.candidates(record)[:MOST_SCANNED] if self.words else []:
            document = Listing(record).get(name)
            if document and all(ground(document.text, words) for words in self.words):
                yield name

    def events(self, record: Record) -> Iterator[Found]:
        """In the current results, corrections included. With words, only events with such a value."""
        listing, corrections = Listing(record), Corrections(record)
        for name in self.candidates(record)[:MOST_SCANNED]:
            [document] = corrections.apply([listing.get(name) or Document(id=name, text="")])
            for index, event in enumerate(document.events or []):
                values = [a for a in event.arguments if self.covers(event.type, a.role)]
                named = [[a for a in values if ground(a.text, words)] for words in self.words]
                if self.covers(event.type) and all(named):
                    yield Found(
                        document, index, event, [a for a in values if not named or any(a in n for n in named)]
                    )
