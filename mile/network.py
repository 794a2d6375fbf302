"""The whole model: the encoder, retrieved instances joined to its states, and a head."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from safetensors.torch import save_model
from torch import Tensor, nn

from rolecall.core.documents import Mention
from rolecall.core.errors import InputError
from rolecall.mile import hardware, storage
from rolecall.mile.answers import Reading
from rolecall.mile.backbone import Backbone
from rolecall.mile.generator import TemplateFiller
from rolecall.mile.habits import Habits
from rolecall.mile.passages import Passage, Reader
from rolecall.mile.pointer import Pointer
from rolecall.mile.selection import Selector
from rolecall.mile.settings import Selection
from rolecall.mile.states import Padded, score_instances

_BATCH_TOKENS = {"pointer": 1024, "generate": 4096}
"""A small batch stays in the CPU's cache. Generation needs a large one, to share each step's weights."""

_MASKED = 0.12
"""With one role a pass, a text is read many times. Hiding some words keeps it from being memorised."""


class Network(nn.Module):
    def __init__(self, backbone: Backbone, reader: Reader) -> None:
        super().__init__()
        self.backbone, self.reader, self.model = backbone, reader, backbone.model
        self.head: Pointer | TemplateFiller
        if reader.settings.head == "pointer":
            self.head = Pointer(reader, backbone.model, backbone.answer_weights)
        elif backbone.model.config.is_encoder_decoder:
            self.head = TemplateFiller(reader)
        else:
            raise InputError(
                f"the generate head needs an encoder-decoder backbone, such as facebook/bart-base, "
                f"and {reader.settings.backbone} has no decoder"
            )
        self.to(hardware.device())
        hardware.reuse_freed_memory()

    def save(self, folder: Path) -> None:
        self.backbone.save_shape(folder)
        save_model(self, str(folder / storage.WEIGHTS))

    def loss(
        self, passages: Sequence[Passage], selector: Selector, strategy: Selection, random: Random
    ) -> Tensor:
        reader, mask = self.reader, self.reader.vocabulary.mask
        hides = mask is not None and reader.layout.roles_per_pass == 1 and reader.settings.head == "pointer"
        memory = self.backbone.encode(
            [p.masked(_MASKED, mask or 0, random) if hides else p.ids for p in passages]
        )
        if self.reader.settings.retrieval:
            candidates = [selector.select(p.mention, strategy, self._candidates, random) for p in passages]
            memory, _ = self._joined(memory, candidates, selector)
        return self.head.loss(self.model, passages, memory)

    def read(
        self, mentions: Sequence[Mention], selector: Selector, habits: Habits | None, dtype: torch.dtype
    ) -> list[Reading]:
        settings, entries = self.reader.settings, selector.database.entries
        candidates = [selector.select(m, settings.final_selection, self._candidates) for m in mentions]
        readings = [
            Reading(instances=[entries[row].instance for row in rows[: settings.instances]])
            for rows in candidates
        ]
        asked = {passage: at for at, m in enumerate(mentions) for passage in self.reader.passages(m)}
        self.eval()
        with torch.no_grad(), hardware.mixed(dtype):
            for batch in _by_length(list(asked), _BATCH_TOKENS[settings.head]):
                memory = self.backbone.encode([passage.ids for passage in batch])
                if settings.retrieval:
                    memory, chosen = self._joined(memory, [candidates[asked[p]] for p in batch], selector)
                    for passage, rows in zip(batch, chosen, strict=True):
                        readings[asked[passage]].instances = [entries[row].instance for row in rows]
                for passage, roles in zip(batch, self.head.read(self.model, batch, memory), strict=True):
                    readings[asked[passage]].roles += [
                        habits.weighed(passage.mention, role) if habits else role for role in roles
                    ]
        return readings

    @property
    def _candidates(self) -> int:
        settings = self.reader.settings
        return settings.instances * (2 if settings.retrieval and settings.scoring_selector else 1)

    def _joined(
        self, encoded: Padded, candidates: Sequence[list[int]], selector: Selector
    ) -> tuple[Padded, list[list[int]]]:
        """Equation 2: each passage's states followed by its instances'. Also returns which those are."""
        settings, joined, chosen = self.reader.settings, [], []
        for own, rows in zip(encoded.rows(), candidates, strict=True):
            states = {row: selector.database.states[row].to(own) for row in rows}
            if len(rows) > settings.instances:
                scores = score_instances(own.detach(), list(states.values()), settings.selector_temperature)
                rows = [rows[at] for at in scores.topk(settings.instances).indices.tolist()]
            joined.append(torch.cat([own, *(states[row] for row in rows)]))
            chosen.append(rows)
        return Padded.of(joined), chosen


def _by_length(passages: list[Passage], tokens: int) -> Iterator[list[Passage]]:
    """Batches of passages of like length, so that little of each is padding."""
    passages = sorted(passages, key=lambda passage: -len(passage.ids))
    start = 0
    while start < len(passages):
        size = max(tokens // len(passages[start].ids), 1)
        yield passages[start : start + size]
        start += size
