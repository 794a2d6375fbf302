"""Vectors for words alone, for words in their sentence, and for sentences. The encoder is never trained."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from zlib import crc32

import torch
from safetensors.torch import load_model, save_model
from torch import Tensor
from torch.nn.functional import normalize

from rolecall.core.text import Range
from rolecall.mile import hardware, storage
from rolecall.mile.backbone import Backbone
from rolecall.mile.detection.manifest import DETECTOR_ENCODER

_TOKENS_A_ROW = 128
_TOKENS_A_BATCH = 1024
_SENTENCES_AT_ONCE = 2048


class Encoder:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone, self._tokenizer = backbone, backbone.vocabulary.tokenizer
        backbone.model.to(hardware.device()).eval()
        self.width: int = backbone.model.config.hidden_size

    @classmethod
    def pretrained(cls) -> "Encoder":
        return cls(Backbone.pretrained(DETECTOR_ENCODER))

    @classmethod
    def load(cls, folder: Path) -> "Encoder":
        backbone = Backbone.blank(folder)
        load_model(backbone.model, folder / storage.WEIGHTS)
        return cls(backbone)

    def save(self, folder: Path) -> None:
        self._backbone.save_shape(folder)
        save_model(self._backbone.model, str(folder / storage.WEIGHTS))

    def sentences(self, texts: Sequence[str]) -> Tensor:
        sums = torch.zeros(len(texts), self.width)
        for number, states, _ in self._rows(texts):
            sums[number] += states.sum(0)
        return normalize(sums)

    def spans(self, places: Sequence[tuple[str, Range]]) -> Tensor:
        """For each sentence and range in it, the mean state of the range's tokens."""
        by_sentence = defaultdict(list)
        for row, (sentence, _) in enumerate(places):
            by_sentence[sentence].append(row)
        wanted, ranges = list(by_sentence.values()), torch.tensor([span for _, span in places])
        sums = torch.zeros(len(places), self.width)
        for number, states, offsets in self._rows(list(by_sentence)):
            own = ranges[wanted[number]]
            inside = (offsets[:, 0] < own[:, 1:]) & (offsets[:, 1] > own[:, :1])
            sums[wanted[number]] += inside.float() @ states
        return normalize(sums)

    def lemmas(self, lemmas: Sequence[str]) -> Tensor:
        vectors = self.sentences(lemmas)
        for number, ids in enumerate(self._tokenizer(list(lemmas))["input_ids"] if lemmas else []):
            # Words that the encoder cannot spell would all look alike. This way each is like itself alone.
            if self._tokenizer.unk_token_id in ids:
                own = torch.Generator().manual_seed(crc32(lemmas[number].encode()))
                vectors[number] = normalize(torch.randn(self.width, generator=own), dim=0)
        return vectors

    def _rows(self, texts: Sequence[str]) -> Iterator[tuple[int, Tensor, Tensor]]:
        """A text's number, token states and token offsets. A long text takes several rows."""
        for first in range(0, len(texts), _SENTENCES_AT_ONCE):
            rows = self._tokenizer(
                list(texts[first : first + _SENTENCES_AT_ONCE]),
                truncation=True,
                max_length=_TOKENS_A_ROW,
                return_overflowing_tokens=True,
                return_offsets_mapping=True,
                split_special_tokens=True,
            )
            ids = rows["input_ids"]
            waiting = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
            while waiting:
                size = _TOKENS_A_BATCH // len(ids[waiting[0]])
                batch, waiting = waiting[:size], waiting[size:]
                with torch.no_grad():
                    encoded = self._backbone.encode([ids[row] for row in batch]).rows()
                for row, states in zip(batch, encoded, strict=True):
                    number = first + rows["overflow_to_sample_mapping"][row]
                    yield number, states.cpu(), torch.tensor(rows["offset_mapping"][row])
