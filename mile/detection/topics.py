"""Finds events of types that have no trigger: at most one a document, by what its sentences are about."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.evidence import Finding, Found
from rolecall.core.schema import Schema
from rolecall.core.text import sentence_around, sentences
from rolecall.mile.detection.encoder import Encoder

_LIKE_ENOUGH, _EDGE_WIDTH = 0.33, 0.04
"""The likeness of a document's closest sentence to a type at which it has an even chance."""

_SENTENCES_THAT_DECIDE = 3
_MOST_COUNTEREXAMPLES = 5000


def learn(
    labels: Sequence[Document], types: Sequence[str], schema: Schema, encoder: Encoder
) -> dict[str, Tensor]:
    centres = []
    for name in types:
        texts = [[f"{name}. {schema.types[name].description}"]]
        texts += [_telling(mention) for mention in mentions(labels) if mention.event.type == name]
        centres.append(normalize(torch.stack([encoder.sentences(own).mean(0) for own in texts])).mean(0))
    others = [
        sentence
        for d in labels
        if (d.events == [] or d.all_events_marked) and not any(e.type in types for e in d.events or [])
        for sentence in _sentences(d.text)
    ]
    others = Random(0).sample(others, min(len(others), _MOST_COUNTEREXAMPLES))
    return {"topics": normalize(torch.stack(centres)), "other_topics": encoder.sentences(others)}


class Topics:
    def __init__(self, types: Sequence[str], tensors: dict[str, Tensor], encoder: Encoder) -> None:
        self._types, self._encoder = types, encoder
        self._centres, self._others = tensors["topics"], tensors["other_topics"]

    def find(self, texts: Sequence[str]) -> list[list[Found]]:
        split = [_sentences(text) for text in texts]
        vectors = self._encoder.sentences([sentence for own in split for sentence in own])
        return [self._judge(own) for own in vectors.split([len(own) for own in split])]

    def _judge(self, vectors: Tensor) -> list[Found]:
        likeness = vectors @ self._centres.T
        if len(self._others):
            likeness *= likeness > (vectors @ self._others.T).amax(1, keepdim=True)
        best = likeness.topk(min(len(vectors), _SENTENCES_THAT_DECIDE), dim=0).values
        kind = int(best.mean(0).argmax())
        probability = float(((best[0, kind] - _LIKE_ENOUGH) / _EDGE_WIDTH).sigmoid())
        finding = Finding(by="detector", probability=round(probability, 2))
        return [Found(self._types[kind], None, finding)] if probability >= 0.5 else []


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def _telling(mention: Mention) -> list[str]:
    """The sentences that hold the event's values, or else the first few."""
    text = mention.document.text
    holding = sorted({sentence_around(text, argument) for argument in mention.event.arguments})
    return [text[start:end] for start, end in holding or sentences(text)[:_SENTENCES_THAT_DECIDE]]
