"""Batches of encoder states, and the joining of instance states to them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Padded(NamedTuple):
    values: Tensor
    mask: Tensor
    """True where a row has a value."""

    @staticmethod
    def of(rows: Sequence[Tensor], fill: int = 0) -> "Padded":
        values = pad_sequence(list(rows), batch_first=True, padding_value=fill)
        lengths = torch.tensor([len(row) for row in rows], device=values.device)
        return Padded(values, torch.arange(values.shape[1], device=values.device) < lengths[:, None])

    @staticmethod
    def of_ids(rows: Sequence[Sequence[int]], fill: int, device: torch.device) -> "Padded":
        padded = Padded.of([torch.tensor(row) for row in rows], fill)
        return Padded(padded.values.to(device), padded.mask.to(device))

    def rows(self) -> list[Tensor]:
        return [row[:length] for row, length in zip(self.values, self.mask.sum(1).tolist(), strict=True)]


def score_instances(states: Tensor, instances: Sequence[Tensor], temperature: float) -> Tensor:
    """Equation 5: the attention that the event's tokens pay to each instance, pooled by mean and maximum."""
    logits = states.float() @ torch.cat(list(instances)).float().T / states.shape[1] ** 0.5 * temperature
    shares = logits.softmax(1).split([len(instance) for instance in instances], dim=1)
    return torch.stack([(share.sum(1).mean() + share.sum(1).max()) / 2 for share in shares])
