"""Small labelled texts and settings for the trained model's tests."""

from itertools import cycle

from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.mile.settings import MileSettings

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENCODER_DECODER = "google-t5/t5-small"

QUICK = MileSettings(
    backbone=ENCODER, frozen_layers=3, learning_rate=5e-4, epochs=1, fewest_steps=0, validation=0
)

PEOPLE = ["Anna Berg", "Omar", "Lucia", "Chen Wei", "Tom Hall", "Priya", "Ivan"]
TOWNS = ["Oslo", "Lima", "Cairo", "Perth", "Quito"]
GOODS = ["copper", "timber", "wheat", "fuel"]


def document(name: str, text: str, kind: str, trigger: str | None, **roles: str | list[str]) -> Document:
    def span(value: str) -> Span:
        return Span.of(text, text.index(value), text.index(value) + len(value))

    arguments = [
        Argument(role=role, **dict(span(value)))
        for role, values in roles.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    event = Event(type=kind, trigger=span(trigger) if trigger else None, arguments=arguments)
    return Document(id=name, text=text, events=[event])


def corpus(size: int) -> list[Document]:
    """Sales, with and without a place, and meetings of two people."""
    people, towns, goods, found = cycle(PEOPLE), cycle(TOWNS), cycle(GOODS), []
    for number in range(size):
        name, person, town = f"d{number}", next(people), next(towns)
        if number % 3 == 2:
            pair = [person, next(people)]
            text = f"{pair[0]} and {pair[1]} met in {town} on day {number}."
            found.append(document(name, text, "contact.meet", "met", participant=pair, place=town))
            continue
        roles = {"seller": person, "goods": next(goods)} | ({"place": town} if number % 3 else {})
        where = f" in {town}" if "place" in roles else ""
        text = f"{person} sold {roles['goods']}{where} on day {number}."
        found.append(document(name, text, "trade.sell", "sold", **roles))
    return found
