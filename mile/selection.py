"""Selects instances for an event: by similarity, type, category, argument keywords, or a hybrid."""

import sys
from collections import defaultdict
from collections.abc import Collection
from itertools import zip_longest
from random import Random

import faiss
import numpy as np

from rolecall.core.documents import Mention
from rolecall.mile import instances, templates
from rolecall.mile.backbone import Backbone
from rolecall.mile.instances import InstanceDatabase, Vectors
from rolecall.mile.passages import Reader
from rolecall.mile.settings import Selection
from rolecall.mile.vocabulary import trigger_words

EXACT_UP_TO = 1000
"""HNSW misses much of a small filtered set, and searching one exactly is quick."""

_NEAREST_TYPES = 2
_NEAR_TRIGGER = 5
_WEIGHTS = {"lexicon": 0.4, "name": 0.35, "near": 0.25}

if sys.platform == "darwin":  # faiss and torch each bring an OpenMP there, and the two crash together.
    faiss.omp_set_num_threads(1)


class Selector:
    def __init__(self, database: InstanceDatabase, reader: Reader, backbone: Backbone) -> None:
        self.database, self.reader, self.backbone = database, reader, backbone
        self.by_type: dict[str, set[int]] = defaultdict(set)
        self.by_document: dict[str, set[int]] = defaultdict(set)
        self.by_keyword: dict[str, set[int]] = defaultdict(set)
        for row, entry in enumerate(database.entries):
            self.by_type[entry.instance.type].add(row)
            self.by_document[entry.digest].add(row)
            for keyword in entry.keywords:
                self.by_keyword[keyword].add(row)
        self.everything = set(range(len(database.entries)))
        self.categories: dict[str, set[int]] = {}
        self.graph = None
        if len(self.everything) > EXACT_UP_TO:
            self.graph = faiss.IndexHNSWFlat(database.keys.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
            # Several threads would build a different graph each time.
            threads = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)
            self.graph.add(database.keys)
            faiss.omp_set_num_threads(threads)

    def select(
        self, mention: Mention, strategy: Selection, count: int, random: Random | None = None
    ) -> list[int]:
        """Rows of the database, best first, and never from the event's own document.

        With `random`, they are drawn from the pre-selected pool, so that training meets varied instances.
        """
        size = max(count, self.reader.settings.preselection) if random else count
        key = instances.search_key(mention, self.backbone)
        own = self.by_document.get(instances.digest(mention), set())
        rows = self._ranked(mention, strategy, key, own, size)
        if len(rows) < count:
            rows += self.nearest(key, self.everything - own - set(rows), count - len(rows))
        return random.sample(rows, min(count, len(rows))) if random else rows

    def _ranked(
        self, mention: Mention, strategy: Selection, key: Vectors, own: set[int], size: int
    ) -> list[int]:
        if strategy == "hybrid":
            both = zip_longest(*(self._ranked(mention, part, key, own, size) for part in ("type", "keyword")))
            return list(dict.fromkeys(row for pair in both for row in pair if row is not None))[:size]
        if strategy == "keyword":
            votes: dict[int, float] = defaultdict(float)
            for keyword, confidence in self.keywords(mention, own).items():
                rows = self.by_keyword.get(keyword, set()) - own
                for row in rows:
                    votes[row] += confidence / len(rows) ** 0.5  # A rare keyword says more.
            return sorted(votes, key=lambda row: (-votes[row], row))[:size]
        allowed = self.everything
        if strategy != "similarity":
            name = mention.event.type
            allowed = self.by_type.get(name, set()) if strategy == "type" else self.category(name)
        return self.nearest(key, allowed - own, size)

    def nearest(self, key: Vectors, allowed: Collection[int], count: int) -> list[int]:
        rows = np.array(sorted(allowed), dtype=np.int64)
        if not len(rows):
            return []
        if self.graph is None or len(rows) <= EXACT_UP_TO:
            _, found = faiss.knn(key[None], self.database.keys[rows], count, faiss.METRIC_INNER_PRODUCT)
            return [int(rows[at]) for at in found[0] if at >= 0]
        only, options = faiss.IDSelectorBatch(rows), faiss.SearchParametersHNSW()
        options.sel, options.efSearch = only, 256
        _, found = self.graph.search(key[None], count, params=options)
        return [int(row) for row in found[0] if row >= 0]

    def keywords(self, mention: Mention, own: set[int]) -> dict[str, float]:
        """Equation 4: the words that enough of three predictors take for arguments, with their votes."""
        words = self.reader.words(mention)
        inside = trigger_words(words, mention.event.trigger)
        near = words[max(inside[0] - _NEAR_TRIGGER, 0) : inside[-1] + _NEAR_TRIGGER + 1] if inside else []
        predicted = {
            "lexicon": [w for w in words if not self.by_keyword.get(w.text.casefold(), set()) <= own],
            "name": [w for w in words if w.text[0].isupper() or w.text[0].isdigit()],
            "near": [w for w in near if w.text[0].isalnum()],
        }
        votes: dict[str, float] = defaultdict(float)
        for method, found in predicted.items():
            for keyword in dict.fromkeys(word.text.casefold() for word in found):
                votes[keyword] += _WEIGHTS[method]
        return {word: vote for word, vote in votes.items() if vote > self.reader.settings.keyword_threshold}

    def category(self, name: str) -> set[int]:
        """The rows whose type has this type's category. With none, its nearest types by name stand in."""
        if name not in self.categories:
            if category := self._category_name(name):
                related = [other for other in self.by_type if self._category_name(other) == category]
            else:
                vector = self._type_vector(name)
                others = sorted(set(self.by_type) - {name}, key=lambda o: (-vector @ self._type_vector(o), o))
                related = [name, *others[:_NEAREST_TYPES]]
            self.categories[name] = {row for other in related for row in self.by_type.get(other, ())}
        return self.categories[name]

    def _category_name(self, name: str) -> str:
        return self.reader.schema.types[name].category or (name.partition(".")[0] if "." in name else "")

    def _type_vector(self, name: str) -> Vectors:
        return instances.text_vector(
            self.reader.vocabulary.ids(f" {templates.readable(name)}"), self.backbone
        )
