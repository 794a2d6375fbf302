"""The pointer head: reads the template once, and scores every span for every slot."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from rolecall.mile.answers import RoleReading
from rolecall.mile.passages import SPAN_WORDS, Passage, Reader
from rolecall.mile.states import Padded

_DISTANCES = torch.tensor([-24, -16, -11, -7, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12, 17, 25])
_NO_TRIGGER = len(_DISTANCES) + 1
_IMPOSSIBLE = -1e4
_CANDIDATES = 24


class Priors(nn.Module):
    """Learned scores for a span's distance from the trigger, and for its length."""

    def __init__(self) -> None:
        super().__init__()
        self.distance = nn.Parameter(torch.zeros(_NO_TRIGGER + 1))
        self.length = nn.Parameter(torch.zeros(SPAN_WORDS[1]))


class Pointer(nn.Module):
    def __init__(self, reader: Reader, backbone: PreTrainedModel, answer_weights: Tensor | None) -> None:
        """`answer_weights` are the start and end weights of a question-answering checkpoint."""
        super().__init__()
        size = backbone.config.hidden_size
        self.reader = reader
        self.register_buffer("start_end", torch.zeros(2, size) if answer_weights is None else answer_weights)
        self.match = nn.Parameter(torch.full((2, size), size**-0.5 if answer_weights is None else 0.0))
        self.query = nn.Linear(size, 2 * size)
        # For each slot: a score for each distance, one for being empty, and the log of its extra values.
        self.extras = nn.Linear(size, _NO_TRIGGER + 3)
        self.priors = Priors() if reader.settings.priors else None
        silent = [self.query, self.extras]
        # An encoder has no decoder to read instances with, so it gets one layer of cross-attention.
        self.attention = None
        if reader.settings.retrieval and not backbone.config.is_encoder_decoder:
            self.attention = nn.MultiheadAttention(
                size, backbone.config.num_attention_heads, batch_first=True
            )
            silent.append(self.attention.out_proj)
        for layer in silent:  # Training starts from exactly what the checkpoint knows.
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def loss(self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded) -> Tensor:
        longest, losses = self.reader.layout.longest_span, []
        for passage, scores, extra in self._scores(backbone, passages, memory):
            for role, row, rate in zip(passage.slots, scores.log_softmax(1), extra, strict=True):
                gold = [first * longest + last - first for first, last in passage.gold(role, longest)]
                loss = -row[gold or [-1]].mean()
                if gold and self.reader.layout.most_values.get(role, 1) > 1:
                    loss = loss + 0.2 * (rate - (len(gold) - 1) * (rate + 1e-6).log())
                losses.append(loss)
        return torch.stack(losses).mean()

    def read(
        self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded
    ) -> Iterator[list[RoleReading]]:
        longest = self.reader.layout.longest_span
        for passage, scores, extra in self._scores(backbone, passages, memory):
            shares = scores.softmax(1)
            # Several right values share one softmax, so a share is multiplied by their expected number.
            best = (shares[:, :-1] * (1 + extra[:, None])).topk(min(_CANDIDATES, shares.shape[1] - 1))
            readings = []
            for row, role in enumerate(passage.slots):
                empty = shares[row, -1].item()
                # With no threshold to beat, a span must beat the empty answer.
                floor = max(0.005, empty if self.reader.settings.threshold == 0 else 0)
                candidates = [
                    passage.argument(role, at // longest, at // longest + at % longest, min(share, 1 - empty))
                    for share, at in zip(best.values[row].tolist(), best.indices[row].tolist(), strict=True)
                    if share >= floor
                ]
                readings.append(RoleReading(role=role, candidates=candidates, empty=empty))
            yield readings

    def _scores(
        self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded
    ) -> Iterator[tuple[Passage, Tensor, Tensor]]:
        """For each slot, a score for each (first word, length) and then for empty; and its extra values."""
        slots, states = self._slots(backbone, passages, memory), memory.values.float()
        with torch.autocast(states.device.type, enabled=False):
            size = slots.shape[-1]
            if backbone.config.is_encoder_decoder:  # Their two stacks differ widely in scale.
                slots, states = (functional.layer_norm(part, [size]) for part in (slots, states))
            queries = self.query(slots).unflatten(-1, (2, size)) / size**0.5
            queries = queries + slots[:, :, None] * self.match + self.get_buffer("start_end")
            ends = torch.einsum("bsed,btd->bset", queries, states)
            extras = 0.3 * self.extras(slots)
        for row, passage in enumerate(passages):
            count = len(passage.slots)
            yield passage, *self._spans(passage, ends[row, :count], extras[row, :count])

    def _slots(self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded) -> Tensor:
        states = memory.values
        if backbone.config.is_encoder_decoder:
            start = backbone.config.decoder_start_token_id
            prompts = [[start, *passage.ids[: passage.prompt_length]] for passage in passages]
            states = backbone.get_decoder()(
                input_ids=Padded.of_ids(prompts, self.reader.vocabulary.pad, states.device).values,
                encoder_hidden_states=states,
                encoder_attention_mask=memory.mask,
                use_cache=False,
            ).last_hidden_state[:, 1:]
        weights = torch.zeros(len(passages), max(len(p.slots) for p in passages), states.shape[1])
        for row, passage in enumerate(passages):
            for slot, positions in enumerate(passage.slots.values()):
                weights[row, slot, positions] = 1 / len(positions)
        slots = weights.to(states.device) @ states.float()
        if self.attention is not None:
            joined = memory.values.float()
            slots = slots + self.attention(slots, joined, joined, ~memory.mask, need_weights=False)[0]
        return slots.float()

    def _spans(self, passage: Passage, ends: Tensor, extras: Tensor) -> tuple[Tensor, Tensor]:
        layout = self.reader.layout
        start, end = ends[:, 0, passage.first], ends[:, 1, passage.last]
        # As in SQuAD 2, pointing at the first token means that there is no answer.
        empty, length = ends[:, :, 0].sum(1) + extras[:, -2], start.new_zeros(layout.longest_span)
        if self.priors is not None:
            distance = torch.full([len(passage.words)], _NO_TRIGGER)
            if passage.distances:
                distance = torch.bucketize(torch.tensor(passage.distances), _DISTANCES)
            start = start + (extras[:, :-2] + self.priors.distance)[:, distance]
            length = self.priors.length[: layout.longest_span]
        padded = functional.pad(end, (0, layout.longest_span - 1), value=_IMPOSSIBLE)
        spans = start[:, :, None] + padded.unfold(1, layout.longest_span, 1) + length
        usual = start.new_tensor([layout.mean_values.get(role, 1) - 1 for role in passage.slots])
        return torch.cat([spans.flatten(1), empty[:, None]], 1), usual * extras[:, -1].clamp(max=4).exp()
