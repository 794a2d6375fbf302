"""Samples of labelled events for benchmarks."""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from rolecall.core.documents import Document, mentions


def stratified(documents: Sequence[Document], limit: int | None) -> list[Document]:
    """At most `limit` events, taken from each type in turn. A larger limit holds every smaller one."""
    by_type = defaultdict(list)
    for mention in sorted(mentions(documents), key=lambda m: random.Random(m.key).random()):
        by_type[mention.event.type].append(mention.key)
    in_turn = filter(None, chain(*zip_longest(*by_type.values())))
    return _only(documents, set(list(in_turn)[:limit]))


def of_types(documents: Sequence[Document], types: Collection[str]) -> list[Document]:
    return _only(documents, {m.key for m in mentions(documents) if m.event.type in types})


def _only(documents: Sequence[Document], keys: Collection[str]) -> list[Document]:
    kept = ((d, [m.event for m in mentions([d]) if m.key in keys]) for d in documents)
    return [document.model_copy(update={"events": events}) for document, events in kept if events]
