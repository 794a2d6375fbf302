"""The pointer head: reads the template once, and scores every span for every slot."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from rolecall.mile.answers import RoleReading
from rolecall.mile.passages import SPAN_WORDS, Passage, Reader
from rolecall.mile.states import Padded

_DISTANCES = (-24, -16, -11, -7, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12, 17, 25)
_NO_TRIGGER = len(_DISTANCES) + 1
_IMPOSSIBLE = -1e4
_CANDIDATES = 24
_SPAN_SMOOTHING, _EMPTY_SMOOTHING = 0.05, 0.1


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
        scores, extra = self._scores(backbone, passages, memory)
        layout, longest = self.reader.layout, self.reader.layout.longest_span
        wanted, values = torch.zeros(scores.shape), torch.zeros(extra.shape)
        for row, passage in enumerate(passages):
            for slot, role in enumerate(passage.slots):
                gold = [first * longest + last - first for first, last in passage.gold(role, longest)]
                wanted[row, slot, gold or [-1]] = 1 / max(len(gold), 1)
                values[row, slot] = len(gold) if layout.most_values.get(role, 1) > 1 else 0
        wanted, values = wanted.to(scores.device), values.to(scores.device)
        logs = scores.log_softmax(2)
        pointing = -(wanted * logs).sum()
        if layout.roles_per_pass == 1:
            pointing = pointing + _overconfidence(logs[..., :-1], wanted[..., -1])
        counting = ((values > 0) * (extra - (values - 1) * (extra + 1e-6).log())).sum()
        return (pointing + 0.2 * counting) / sum(len(passage.slots) for passage in passages)

    def read(
        self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded
    ) -> Iterator[list[RoleReading]]:
        scores, extra = self._scores(backbone, passages, memory)
        longest, shares = self.reader.layout.longest_span, scores.softmax(2)
        # Several right values share one softmax, so a share is multiplied by their expected number.
        best = (shares[..., :-1] * (1 + extra[..., None])).topk(min(_CANDIDATES, shares.shape[2] - 1))
        values, places, empties = best.values.tolist(), best.indices.tolist(), shares[..., -1].tolist()
        for row, passage in enumerate(passages):
            readings = []
            for slot, role in enumerate(passage.slots):
                empty = empties[row][slot]
                # With no threshold to beat, a span must beat the empty answer.
                floor = max(0.005, empty if self.reader.settings.threshold == 0 else 0)
                candidates = [
                    passage.argument(role, at // longest, at // longest + at % longest, min(share, 1 - empty))
                    for share, at in zip(values[row][slot], places[row][slot], strict=True)
                    if share >= floor
                ]
                readings.append(RoleReading(role=role, candidates=candidates, empty=empty))
            yield readings

    def _scores(
        self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded
    ) -> tuple[Tensor, Tensor]:
        """By passage and slot, a score for each (first word, length) and then for empty; and extra values."""
        slots, states = self._slots(backbone, passages, memory), memory.values.float()
        with torch.autocast(states.device.type, enabled=False):
            size = slots.shape[-1]
            if backbone.config.is_encoder_decoder:  # Their two stacks differ widely in scale.
                slots, states = (functional.layer_norm(part, [size]) for part in (slots, states))
            queries = self.query(slots).unflatten(-1, (2, size)) / size**0.5
            queries = queries + slots[:, :, None] * self.match + self.get_buffer("start_end")
            ends = torch.einsum("bsed,btd->bset", queries, states)
            return self._spans(passages, ends, 0.3 * self.extras(slots))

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

    def _spans(self, passages: Sequence[Passage], ends: Tensor, extras: Tensor) -> tuple[Tensor, Tensor]:
        layout = self.reader.layout
        start = _by_word(ends[:, :, 0], [passage.first for passage in passages])
        end = _by_word(ends[:, :, 1], [passage.last for passage in passages])
        # As in SQuAD 2, pointing at the first token means that there is no answer.
        empty, length = ends[..., 0].sum(2) + extras[..., -2], start.new_zeros(layout.longest_span)
        if self.priors is not None:
            start = start + _by_word(extras[..., :-2] + self.priors.distance, list(map(_distances, passages)))
            length = self.priors.length[: layout.longest_span]
        padded = functional.pad(end, (0, layout.longest_span - 1), value=_IMPOSSIBLE)
        spans = start[..., None] + padded.unfold(2, layout.longest_span, 1) + length
        usual = [torch.tensor([layout.mean_values.get(role, 1.0) - 1 for role in p.slots]) for p in passages]
        extra = Padded.of(usual).values.to(extras.device) * extras[..., -1].clamp(max=4).exp()
        return torch.cat([spans.flatten(2), empty[..., None]], 2), extra


def _overconfidence(spans: Tensor, empty: Tensor) -> Tensor:
    """Label smoothing. Without it, a model of few and sparse labels grows sure that every role is empty."""
    possible = spans.detach() > _IMPOSSIBLE / 2
    any_span = (spans * possible).sum(2) / possible.sum(2)
    return -(_SPAN_SMOOTHING * any_span + _EMPTY_SMOOTHING * empty * spans.logsumexp(2)).sum()


def _by_word(scores: Tensor, columns: Sequence[list[int]]) -> Tensor:
    """For each slot, the column that each word of its passage names. Padding is impossible."""
    at = Padded.of_ids(columns, 0, scores.device)
    picked = scores.gather(2, at.values[:, None].expand(-1, scores.shape[1], -1))
    return picked.masked_fill(~at.mask[:, None], _IMPOSSIBLE)


def _distances(passage: Passage) -> list[int]:
    """Each word's band of distance from the trigger."""
    if not passage.distances:
        return [_NO_TRIGGER] * len(passage.words)
    return [bisect_left(_DISTANCES, distance) for distance in passage.distances]
