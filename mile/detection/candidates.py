"""The words of a text that could be triggers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex
import simplemma
import torch
from torch import Tensor

from rolecall.core.documents import Span
from rolecall.core.text import Range, sentence_around, tokens
from rolecall.mile.detection.encoder import Encoder

_LEAST_LIKENESS = 0.6
"""Between a lemma and the closest labelled one. Other words are not read in context at all."""

_WORD = regex.compile(r"[\p{L}\p{M}]{2,40}")
_LEMMAS_KEPT = 50_000
_CHARACTERS_AROUND = 400


class Candidate(NamedTuple):
    lemma: str
    start: int
    end: int

    def in_sentence(self, text: str) -> tuple[str, Range]:
        start, end = sentence_around(text, Span.of(text, self.start, self.end))
        if end - start > 4 * _CHARACTERS_AROUND:  # A table or a list, with no sentences to speak of.
            start = max(start, (self.start // _CHARACTERS_AROUND - 1) * _CHARACTERS_AROUND)
            end = min(end, (self.end // _CHARACTERS_AROUND + 2) * _CHARACTERS_AROUND)
        return text[start:end], (self.start - start, self.end - start)


def lemma_of(phrase: str) -> str:
    return " ".join(word.lemma for word in _words(phrase))


class Lexicon:
    """Knows the labelled triggers' lemmas, and which other lemmas are like them."""

    def __init__(self, labelled: Iterable[str], encoder: Encoder) -> None:
        self._encoder = encoder
        lemmas = sorted(set(labelled))
        self._anchors = encoder.lemmas(lemmas)
        self._labelled: dict[str, Tensor | None] = dict(zip(lemmas, self._anchors, strict=True))
        self._known = dict(self._labelled)
        self._phrases = defaultdict(list)
        for lemma in lemmas:
            if " " in lemma:
                self._phrases[lemma.partition(" ")[0]].append(lemma.split(" "))

    def candidates(self, texts: Sequence[str]) -> list[list[Candidate]]:
        if len(self._known) > len(self._labelled) + _LEMMAS_KEPT:
            self._known = dict(self._labelled)
        worded = [list(_words(text)) for text in texts]
        lemmas = {word.lemma for words in worded for word in words} - self._known.keys()
        new = sorted(filter(_WORD.fullmatch, lemmas))
        vectors = self._encoder.lemmas(new)
        for lemma, vector, likeness in zip(new, vectors, (vectors @ self._anchors.T).amax(1), strict=True):
            self._known[lemma] = vector.clone() if likeness >= _LEAST_LIKENESS else None
        return [
            [word for word in words if self._known.get(word.lemma) is not None]
            + list(self._in_phrases(words))
            for words in worded
        ]

    def vectors(self, lemmas: Iterable[str]) -> Tensor:
        """For labelled lemmas, and for those of the latest candidates."""
        return torch.stack([vector for lemma in lemmas if (vector := self._known[lemma]) is not None])

    def _in_phrases(self, words: Sequence[Candidate]) -> Iterator[Candidate]:
        for at, word in enumerate(words):
            for phrase in self._phrases.get(word.lemma, ()):
                if [next_word.lemma for next_word in words[at : at + len(phrase)]] == phrase:
                    yield Candidate(" ".join(phrase), word.start, words[at + len(phrase) - 1].end)


def _words(text: str) -> Iterator[Candidate]:
    position = 0
    for token in tokens(text):
        if not token.isspace():
            word = token.lower()
            lemma = simplemma.lemmatize(word, "en").lower() if _WORD.fullmatch(word) else word
            yield Candidate(lemma, position, position + len(token))
        position += len(token)
