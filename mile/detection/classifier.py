"""A small network over a word's vectors. With many labels it reads context better than votes do."""

from math import ceil

import torch
from torch import Tensor, nn

_PREFIX = "classifier."
_HIDDEN, _DROPOUT, _BATCH, _RATE = 256, 0.3, 128, 3e-3
_MOST_STEPS, _EXAMPLES_A_STEP = 1200, 3
_SCALE = 10.0
"""Unit vectors have small parts."""


class Classifier(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(features, _HIDDEN), nn.Linear(_HIDDEN, classes)
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.dropout(self.hidden(self.dropout(features * _SCALE)).relu()))
        return logits


def fit(features: Tensor, classes: Tensor, weights: Tensor) -> dict[str, Tensor]:
    steps = min(ceil(len(features) / _EXAMPLES_A_STEP), _MOST_STEPS)
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(0)
        network = Classifier(features.shape[1], int(classes.max()) + 1)
        optimizer = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        for batch in torch.multinomial(weights, steps * _BATCH, replacement=True).split(_BATCH):
            nn.functional.cross_entropy(network(features[batch]), classes[batch]).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    return network.state_dict(prefix=_PREFIX)


def load(tensors: dict[str, Tensor]) -> Classifier | None:
    weights = {
        name.removeprefix(_PREFIX): tensor for name, tensor in tensors.items() if name.startswith(_PREFIX)
    }
    if not weights:
        return None
    network = Classifier(weights["hidden.weight"].shape[1], len(weights["output.bias"]))
    network.load_state_dict(weights)
    return network.requires_grad_(False).eval()
