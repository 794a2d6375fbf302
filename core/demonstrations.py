"""Labelled events that the LLM is shown beside the rules, since they carry habits that sentences miss."""

from collections.abc import Sequence

from pydantic import BaseModel

from rolecall.core.fingerprint import fingerprint

MOST_CHARACTERS = 7000


class Demonstration(BaseModel):
    event: str
    """As `document#event`."""
    source: str
    """A fingerprint of the document's text."""
    excerpt: str
    labels: dict[str, list[str]]


Demonstrations = dict[str, list[Demonstration]]
"""By event type."""


def shown_with(text: str, demonstrations: Sequence[Demonstration]) -> list[Demonstration]:
    """No text is read beside its own labels, or its score would mean nothing."""
    source, shown, characters = fingerprint(text), [], 0
    for demonstration in demonstrations:
        size = len(demonstration.excerpt)
        if demonstration.source != source and characters + size <= MOST_CHARACTERS:
            shown.append(demonstration)
            characters += size
    return shown
