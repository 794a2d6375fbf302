"""Finds triggers: labelled words vote for the words that are like them, by lemma and by context."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import torch
from pydantic import BaseModel
from torch import Tensor

from rolecall.core.documents import Document, Span
from rolecall.core.evidence import Finding, Found
from rolecall.core.scoring import Counts
from rolecall.mile.detection import classifier, examples
from rolecall.mile.detection.candidates import Candidate, Lexicon
from rolecall.mile.detection.encoder import Encoder

_LEMMA_SHARE = 0.3
"""Of the likeness of two words. The rest is the likeness of their states in context."""

_LIKE_ENOUGH, _EDGE_WIDTH = 0.68, 0.04
"""The likeness to the closest labelled trigger at which a word has an even chance."""

_VOTE_WIDTH = 0.08
_THRESHOLDS = [step / 20 for step in range(6, 17)]
_HELD_OUT = 3
"""One document in this many chooses the threshold."""
_NOISE = 1.0
"""Points of F1. Of the thresholds that are this close to the best, the one that misses least is taken."""

_WORDS_AT_ONCE = 256
_EXAMPLES_AT_ONCE = 2048


class Words(BaseModel):
    """The examples' names. Triggers come first, and `lemmas` covers the negatives too."""

    types: list[str]
    triggers: list[str]
    lemmas: list[str]
    threshold: float = 0.5
    """The least probability of a trigger."""


def learn(
    labels: Sequence[Document], types: list[str], encoder: Encoder, on_progress: Callable[[int, int], None]
) -> tuple[Words, dict[str, Tensor], float | None]:
    """What `Triggers` takes, and the share of trigger words that the labels mark."""
    marked = examples.marked(labels, types)
    positives = [example for own in marked for example in own]
    negatives, share = examples.negatives(labels, marked, Lexicon((e.word.lemma for e in positives), encoder))
    rows = positives + negatives
    # In the order of the texts, a sentence is read once for all of its examples.
    order = sorted(range(len(rows)), key=lambda row: rows[row].text)
    contexts = torch.zeros(len(rows), encoder.width)
    for at in range(0, len(rows), _EXAMPLES_AT_ONCE):
        on_progress(at, len(rows))
        batch = order[at : at + _EXAMPLES_AT_ONCE]
        contexts[batch] = encoder.spans([rows[row].word.in_sentence(rows[row].text) for row in batch])
    lemmas = {lemma: number for number, lemma in enumerate(dict.fromkeys(e.word.lemma for e in rows))}
    tensors = {
        "lemma_vectors": encoder.lemmas(list(lemmas)),
        "lemmas": torch.tensor([lemmas[e.word.lemma] for e in rows]),
        "contexts": contexts.half(),
        "classes": torch.tensor([types.index(e.type) + 1 if e.type else 0 for e in rows]),
        "weights": torch.tensor([float(e.weight) for e in rows]),
    }
    words = Words(
        types=types, triggers=[e.text[e.word.start : e.word.end] for e in positives], lemmas=[*lemmas]
    )
    if share and share >= examples.THOROUGH and negatives:
        on_progress(len(rows), len(rows))
        held_out = [document for document in labels[::_HELD_OUT] if document.events]
        hidden = {document.text for document in held_out}
        kept = [example.text not in hidden for example in rows]
        if held_out and any(kept[: len(positives)]):
            words.threshold = _best_threshold(_trial(words, tensors, kept, encoder), held_out)
        tensors = _with_classifier(tensors)
    return words, tensors, share


def _with_classifier(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    features = torch.cat([tensors["lemma_vectors"][tensors["lemmas"]], tensors["contexts"].float()], 1)
    return tensors | classifier.fit(features, tensors["classes"], tensors["weights"])


def _trial(words: Words, tensors: dict[str, Tensor], kept: list[bool], encoder: Encoder) -> "Triggers":
    """Learns from the kept examples alone, and reports even what it doubts."""
    fewer = {name: rows if name == "lemma_vectors" else rows[kept] for name, rows in tensors.items()}
    changes = {"triggers": list(compress(words.triggers, kept)), "threshold": _THRESHOLDS[0]}
    return Triggers(words.model_copy(update=changes), _with_classifier(fewer), encoder)


def _best_threshold(trial: "Triggers", held_out: Sequence[Document]) -> float:
    marked = {(n, e.type, e.trigger) for n, d in enumerate(held_out) for e in d.events or [] if e.trigger}
    found = [
        (one.finding.probability or 0, (n, one.type, one.trigger) in marked)
        for n, document in enumerate(held_out)
        for one in trial.find([document.text])[0]
    ]

    def f1(threshold: float) -> float:
        are_right = [is_right for probability, is_right in found if probability >= threshold]
        return Counts(sum(are_right), len(are_right), len(marked)).f1

    best = max(map(f1, _THRESHOLDS))
    return next(threshold for threshold in _THRESHOLDS if f1(threshold) >= best - _NOISE)


class Triggers:
    def __init__(self, words: Words, tensors: dict[str, Tensor], encoder: Encoder) -> None:
        self._words, self._encoder = words, encoder
        self._lemma_vectors, self._lemmas = tensors["lemma_vectors"], tensors["lemmas"]
        self._contexts = tensors["contexts"].float()
        self._ballots = torch.nn.functional.one_hot(tensors["classes"]) * tensors["weights"][:, None]
        self._classifier = classifier.load(tensors)
        self._lexicon = Lexicon(
            (words.lemmas[n] for n in self._lemmas[: len(words.triggers)].tolist()), encoder
        )

    def find(self, texts: Sequence[str]) -> list[list[Found]]:
        words = [(n, word) for n, own in enumerate(self._lexicon.candidates(texts)) for word in own]
        found: list[list[Found]] = [[] for _ in texts]
        contexts = self._encoder.spans([word.in_sentence(texts[n]) for n, word in words])
        for at in range(0, len(words), _WORDS_AT_ONCE):
            batch = words[at : at + _WORDS_AT_ONCE]
            verdicts = self._judge([word for _, word in batch], contexts[at : at + _WORDS_AT_ONCE])
            for (n, word), (kind, probability, like) in zip(batch, verdicts, strict=True):
                if probability >= self._words.threshold:
                    finding = Finding(by="detector", probability=round(probability, 2), like=like)
                    found[n].append(Found(kind, Span.of(texts[n], word.start, word.end), finding))
        return [_longest(own) for own in found]

    def _judge(self, words: Sequence[Candidate], contexts: Tensor) -> Iterator[tuple[str, float, str]]:
        """Each word's likeliest type, its chance of being a trigger, and the label that it is most like."""
        lemmas = self._lexicon.vectors(word.lemma for word in words)
        alike = (lemmas @ self._lemma_vectors.T)[:, self._lemmas]
        likeness = alike.lerp_(contexts @ self._contexts.T, 1 - _LEMMA_SHARE)
        votes = (likeness / _VOTE_WIDTH).softmax(1) @ self._ballots
        chances = votes / votes.sum(1, keepdim=True)
        if self._classifier:
            chances = (chances + self._classifier(torch.cat([lemmas, contexts], 1)).softmax(1)) / 2
        closeness, closest = likeness[:, : len(self._words.triggers)].max(1)
        probability = chances[:, 1:].sum(1) * ((closeness - _LIKE_ENOUGH) / _EDGE_WIDTH).sigmoid()
        kinds = [self._words.types[n] for n in chances[:, 1:].argmax(1).tolist()]
        return zip(
            kinds, probability.tolist(), [self._words.triggers[n] for n in closest.tolist()], strict=True
        )


def _longest(found: Sequence[Found]) -> list[Found]:
    """Where a phrase and one of its words both look like triggers, they are one event."""
    kept: list[Found] = []
    end = 0
    for one, trigger in sorted(
        ((f, f.trigger) for f in found if f.trigger), key=lambda p: (p[1].start, -p[1].end)
    ):
        if trigger.start >= end:
            kept.append(one)
            end = trigger.end
    return kept
