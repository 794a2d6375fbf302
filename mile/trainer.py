"""Runs the phases of training, with early stopping and a checkpoint that resumes."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from random import Random

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from torch import Tensor

from rolecall.core import scoring
from rolecall.core.documents import Mention
from rolecall.core.errors import RolecallError
from rolecall.mile import answers, hardware, storage
from rolecall.mile.answers import Labelled, Reading
from rolecall.mile.habits import Habits
from rolecall.mile.instances import InstanceDatabase
from rolecall.mile.network import Network
from rolecall.mile.passages import Passage
from rolecall.mile.plan import Phase
from rolecall.mile.results import OnProgress
from rolecall.mile.selection import Selector

log = logging.getLogger(__name__)

_WARM_UP = 0.1
_HEAD_RATE = 5e-4
_PRIOR_SPEED = 20
"""The priors are a few weights that each have far to go."""
_LENGTH_JITTER = 12


class Position(BaseModel):
    """How far a run has come."""

    phase: int = 0
    step: int = 0
    seconds: float = 0
    best_f1: float = -1
    epochs_without_gain: int = 0
    stopped_early: bool = False
    held_out: dict[int, Reading] = {}


class Trainer:
    def __init__(
        self,
        network: Network,
        labelled: Sequence[Mention],
        passages: Sequence[list[Passage]],
        database: InstanceDatabase,
        checkpoint: Path,
    ) -> None:
        self.network, self.labelled, self.passages, self.database = network, labelled, passages, database
        self.checkpoint, self.settings = checkpoint, network.reader.settings
        self.dtype = hardware.training_type(self.settings.training_precision)
        network.backbone.freeze(self.settings.frozen_layers)
        self.weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self.position = Position()
        self.best: dict[str, Tensor] = {}
        self.saved_at = time.monotonic()

    def run(self, phases: Sequence[Phase], on_progress: OnProgress) -> Position:
        self.saved_at = time.monotonic()
        pretrained = self._copy() if any(phase.fresh for phase in phases[1:]) else {}
        moments = self._resume()
        sizes = [self._steps_per_epoch(phase) * phase.epochs for phase in phases]
        for number, phase in list(enumerate(phases))[self.position.phase :]:
            if phase.fresh and self.position.step == 0:
                self._restore(pretrained)
            seen = sorted(set(phase.events))
            selector = Selector(self.database.subset(seen), self.network.reader, self.network.backbone)
            before = sum(sizes[:number])
            for note in self._fit(phase, selector, moments):
                on_progress(before + self.position.step, sum(sizes), note)
            if phase.predicts:
                habits = Habits.of([self.labelled[event] for event in phase.events], self.settings)
                readings = [found.reading for found in self._read(phase, selector, habits)]
                self.position.held_out |= dict(zip(phase.held_out, readings, strict=True))
            self.position.phase, self.position.step, self.best, moments = number + 1, 0, {}, {}
        self._clock()
        on_progress(sum(sizes), sum(sizes), "saving")
        return self.position

    def _fit(self, phase: Phase, selector: Selector, moments: dict[str, Tensor]) -> Iterator[str]:
        """Yields a note after each step."""
        self.network.backbone.freeze(self.settings.frozen_layers)
        if phase.frozen_encoder:
            self.network.backbone.encoder.requires_grad_(False)
        optimizer = self._optimizer(moments)
        rates = [group["lr"] * phase.rate for group in optimizer.param_groups]
        scaler = torch.amp.GradScaler(hardware.device().type, enabled=self.dtype == torch.float16)
        per_epoch, position = self._steps_per_epoch(phase), self.position
        total = per_epoch * phase.epochs
        for epoch in range(position.step // max(per_epoch, 1), phase.epochs):
            for batch in self._batches(phase, epoch)[position.step - epoch * per_epoch :]:
                # Seeding each step by its place makes a resumed run repeat an unbroken one exactly.
                random = Random(f"{self.settings.seed} {position.phase} step {position.step}")
                torch.manual_seed(random.getrandbits(63))
                share = min(
                    (position.step + 1) / (_WARM_UP * total), (1 - position.step / total) / (1 - _WARM_UP), 1
                )
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * share
                self.network.train()
                self.network.backbone.encoder.train(not phase.frozen_encoder)
                with hardware.mixed(self.dtype):
                    loss = self.network.loss(batch, selector, phase.selection, random)
                if not loss.isfinite():
                    raise RolecallError("training diverged; try a lower learning_rate")
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
                position.step += 1
                if phase.stops_early and position.step % per_epoch == 0 and self._stalled(phase, selector):
                    self._restore(self.best)
                    position.stopped_early = True
                    return
                if time.monotonic() - self.saved_at >= self.settings.checkpoint_seconds:
                    self.save(optimizer.state)
                yield f"{phase.name}, epoch {epoch + 1} of {phase.epochs}"

    def _optimizer(self, moments: dict[str, Tensor]) -> torch.optim.Optimizer:
        backbone_rate, head_rate = self.settings.learning_rate, _HEAD_RATE
        if self.network.reader.layout.roles_per_pass == 1:
            # A question-answering checkpoint already fits this shape, and few labels are soon overfitted.
            backbone_rate, head_rate = 0.7 * backbone_rate, 0.2 * head_rate
        by_rate = defaultdict(list)
        for name, weight in self.weights.items():
            rate = head_rate * (_PRIOR_SPEED if name.startswith("head.priors.") else 1)
            by_rate[rate if name.startswith("head.") else backbone_rate].append(weight)
        optimizer = torch.optim.AdamW([{"params": w, "lr": rate} for rate, w in by_rate.items()], fused=True)
        for key, moment in moments.items():
            kind, _, name = key.partition("/")
            optimizer.state[self.weights[name]][kind] = moment.to(hardware.device(), copy=True)
        return optimizer

    def _steps_per_epoch(self, phase: Phase) -> int:
        return ceil(sum(len(self.passages[event]) for event in phase.events) / self.settings.batch_size)

    def _batches(self, phase: Phase, epoch: int) -> list[list[Passage]]:
        """Passages of like length go together, so that little of a batch is padding."""
        random, size = (
            Random(f"{self.settings.seed} {self.position.phase} epoch {epoch}"),
            self.settings.batch_size,
        )
        passages = [passage for event in phase.events for passage in self.passages[event]]
        passages.sort(key=lambda passage: len(passage.ids) + random.random() * _LENGTH_JITTER)
        batches = [passages[at : at + size] for at in range(0, len(passages), size)]
        return random.sample(batches, len(batches))

    def _read(self, phase: Phase, selector: Selector, habits: Habits | None = None) -> list[Labelled]:
        held_out = [self.labelled[event] for event in phase.held_out]
        return list(map(Labelled, held_out, self.network.read(held_out, selector, habits, self.dtype)))

    def _stalled(self, phase: Phase, selector: Selector) -> bool:
        reader, position = self.network.reader, self.position
        threshold = answers.choose_threshold(reader, [])
        f1 = scoring.total(answers.counts(reader, self._read(phase, selector), threshold)).f1
        position.epochs_without_gain += 1
        # A model that has found nothing yet is still warming up.
        if f1 > position.best_f1 or position.best_f1 == 0:
            position.best_f1, position.epochs_without_gain, self.best = f1, 0, self._copy()
        return position.epochs_without_gain >= self.settings.patience

    def _copy(self) -> dict[str, Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}

    def _restore(self, weights: dict[str, Tensor]) -> None:
        for name, weight in weights.items():
            self.weights[name].detach().copy_(weight)

    def _clock(self) -> None:
        now = time.monotonic()
        self.position.seconds, self.saved_at = self.position.seconds + now - self.saved_at, now

    def save(self, moments: Mapping[Tensor, Mapping[str, Tensor]]) -> None:
        tensors = {f"best/{name}": weight for name, weight in self.best.items()}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight.detach()
            tensors |= {f"{kind}/{name}": moment for kind, moment in moments.get(weight, {}).items()}
        self._clock()
        storage.write_tensors(self.checkpoint, tensors, self.position.model_dump_json())

    def _resume(self) -> dict[str, Tensor]:
        """Loads the checkpoint, if there is one, and returns the optimizer's moments."""
        if not self.checkpoint.exists():
            return {}
        try:
            tensors, record = storage.read_tensors(self.checkpoint)
            weights = {name: tensors.pop(f"weight/{name}") for name in self.weights}
            self.position = Position.model_validate_json(record)
        except (SafetensorError, ValueError, KeyError):
            log.warning("The training checkpoint is damaged, so training starts again")
            return {}
        self._restore(weights)
        self.best = {name: tensors.pop(f"best/{name}") for name in self.weights if f"best/{name}" in tensors}
        return tensors
