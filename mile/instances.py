"""The instance database: labelled events, encoded once by the pretrained encoder."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional

from rolecall.core.documents import Mention
from rolecall.core.evidence import Instance
from rolecall.core.text import window
from rolecall.mile import hardware, storage, templates
from rolecall.mile.backbone import Backbone
from rolecall.mile.passages import Reader
from rolecall.mile.vocabulary import trigger_words

Vectors = NDArray[np.float32]

_TAG = "<instance>"
_SHOWN_WORDS = 25
_KEY_WORDS = 12
_BATCH = 16


class Entry(BaseModel):
    instance: Instance
    digest: str
    """Of the document's text. Ids repeat between files, so this is what tells an event's own document."""
    trigger: tuple[int, int] | None

    @property
    def identity(self) -> tuple[object, ...]:
        return self.digest, self.instance.type, self.trigger

    @property
    def keywords(self) -> set[str]:
        values = " ".join(value for values in self.instance.values.values() for value in values)
        return set(re.findall(r"\w+", values.casefold()))


@dataclass(frozen=True)
class InstanceDatabase:
    entries: list[Entry]
    keys: Vectors
    states: list[Tensor]
    """Empty when retrieval is off."""

    @staticmethod
    def build(labelled: Sequence[Mention], reader: Reader, pretrained: Backbone) -> "InstanceDatabase":
        return InstanceDatabase(
            entries=[_entry(mention) for mention in labelled],
            keys=np.stack([search_key(mention, pretrained) for mention in labelled]),
            states=_encoded(labelled, reader, pretrained) if reader.settings.retrieval else [],
        )

    @cached_property
    def record(self) -> str:
        return json.dumps([entry.model_dump() for entry in self.entries])

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.record.encode()).hexdigest()[:8]

    def subset(self, rows: Sequence[int]) -> "InstanceDatabase":
        states = [self.states[row] for row in rows] if self.states else []
        return InstanceDatabase([self.entries[row] for row in rows], self.keys[list(rows)], states)

    def joined(self, newer: "InstanceDatabase") -> "InstanceDatabase":
        """Both databases. An event that was labelled again keeps its newer label."""
        replaced = {entry.identity for entry in newer.entries}
        kept = self.subset([row for row, entry in enumerate(self.entries) if entry.identity not in replaced])
        keys = np.concatenate([kept.keys, newer.keys])
        return InstanceDatabase(kept.entries + newer.entries, keys, kept.states + newer.states)

    def save(self, path: Path) -> None:
        """Stores the vectors and not the index, which is quick to rebuild and unsafe to load."""
        tensors = {str(row): states for row, states in enumerate(self.states)}
        storage.write_tensors(path, tensors | {"keys": torch.from_numpy(self.keys)}, self.record)

    @staticmethod
    def load(path: Path) -> "InstanceDatabase":
        tensors, entries = storage.read_tensors(path)
        keys = tensors.pop("keys").numpy()
        states = [tensors[str(row)] for row in range(len(tensors))]
        return InstanceDatabase([Entry.model_validate(entry) for entry in json.loads(entries)], keys, states)


def digest(mention: Mention) -> str:
    return hashlib.sha256(mention.document.text.encode(errors="replace")).hexdigest()[:16]


def search_key(mention: Mention, backbone: Backbone) -> Vectors:
    """A unit vector for the trigger and the words near it. It takes no encoder pass, so a query is free."""
    text, trigger = mention.document.text, mention.event.trigger
    regions = [window(text, trigger, _KEY_WORDS), *([(trigger.start, trigger.end)] if trigger else [])]
    ids = [[token for word in backbone.vocabulary.words(text, at) for token in word.ids] for at in regions]
    key: Vectors = np.sum([text_vector(part, backbone) for part in ids], axis=0)
    return key / max(float(np.linalg.norm(key)), 1e-8)


def text_vector(ids: Sequence[int], backbone: Backbone) -> Vectors:
    return functional.normalize(backbone.word_vectors[list(ids)].sum(0), dim=0).cpu().numpy()


def instance_ids(mention: Mention, reader: Reader) -> list[int]:
    """Equation 3: the tag, then the template, the context and the filled template, as chosen."""
    settings, vocabulary, event = reader.settings, reader.vocabulary, mention.event
    kind, parts = reader.schema.types[event.type], settings.construction.split("+")
    size = min(settings.instance_tokens, reader.position_limit) - len(vocabulary.opening + vocabulary.closing)
    before = [*vocabulary.ids(_TAG)]
    if "template" in parts:
        before += vocabulary.ids(templates.filled(kind, {}))[: size // 4]
    after = vocabulary.ids(templates.filled(kind, _values(mention)))[: size // 2] if "filled" in parts else ()
    room = max(size - len(before) - len(after), 0)
    words = vocabulary.words(mention.document.text, window(mention.document.text, event.trigger, room))
    context, inside = vocabulary.marked(words, event.trigger), trigger_words(words, event.trigger)
    start = max(min(context.first[inside[0]] - room // 2, len(context.ids) - room), 0) if inside else 0
    return [*vocabulary.opening, *before, *context.ids[start : start + room], *after, *vocabulary.closing]


def _encoded(labelled: Sequence[Mention], reader: Reader, pretrained: Backbone) -> list[Tensor]:
    found = []
    pretrained.model.eval()
    with torch.no_grad(), hardware.mixed(hardware.training_type(reader.settings.training_precision)):
        for at in range(0, len(labelled), _BATCH):
            for states in pretrained.encode(
                [instance_ids(m, reader) for m in labelled[at : at + _BATCH]]
            ).rows():
                if reader.settings.instance_pooling:
                    states = functional.avg_pool1d(states.T.float(), 2, ceil_mode=True).T
                found.append(states.to("cpu", torch.bfloat16, copy=True).contiguous())
    return found


def _values(mention: Mention) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for argument in mention.event.arguments:
        values.setdefault(argument.role, []).append(argument.text)
    return values


def _entry(mention: Mention) -> Entry:
    text, trigger = mention.document.text, mention.event.trigger
    start, end = window(text, trigger, _SHOWN_WORDS)
    instance = Instance(
        document_id=mention.document.id,
        event_index=mention.index,
        type=mention.event.type,
        text=text[start:end] if trigger else text[: 12 * _SHOWN_WORDS],
        values=_values(mention),
    )
    return Entry(instance=instance, digest=digest(mention), trigger=trigger and (trigger.start, trigger.end))
