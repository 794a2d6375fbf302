"""Fills events with a trained model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock
from safetensors.torch import load_model

from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.errors import InputError
from rolecall.core.evidence import Prediction
from rolecall.core.schema import Schema
from rolecall.mile import answers, hardware, storage
from rolecall.mile.backbone import Backbone
from rolecall.mile.instances import InstanceDatabase
from rolecall.mile.network import Network
from rolecall.mile.passages import Reader
from rolecall.mile.results import TrainingReport
from rolecall.mile.selection import Selector
from rolecall.mile.settings import MileSettings, Precision

_CHUNK = 512
"""Events sorted into batches at once, which bounds memory."""


class Predictor:
    def __init__(self, folder: Path, precision: Precision | None = None) -> None:
        manifest = storage.read_manifest(folder)
        self.schema: Schema = manifest.event_schema
        self.settings: MileSettings = manifest.settings
        self.report: TrainingReport = manifest.report
        self._fingerprint, self._files = manifest.fingerprint, manifest.files(folder)
        self._habits = manifest.habits
        precision = precision or self.settings.precision
        with storage.damage_reported(folder):
            database = InstanceDatabase.load(self._files / storage.INSTANCES)
            backbone = Backbone.blank(self._files)
            reader = Reader(
                backbone.vocabulary, self.schema, self.settings, manifest.layout, backbone.position_limit
            )
            self._network, self._dtype = _loaded(self._files, backbone, reader, precision)
            self._partners = []
            if manifest.has_partner:
                partner = Backbone.blank(files := self._files / storage.PARTNER)
                network, _ = _loaded(files, partner, reader.for_partner(partner), precision)
                self._partners.append((network, Selector(database.subset([]), network.reader, partner)))
        self._selector = Selector(database, reader, backbone)

    @classmethod
    def load(cls, folder: Path, precision: Precision | None = None) -> "Predictor":
        """Needs no network. `precision` overrides the setting that the model was trained with."""
        return cls(folder, precision)

    @property
    def version(self) -> str:
        """Changes whenever the answers may: with the model, or with its instances."""
        return f"{self._fingerprint}-{self._selector.database.version}"

    def predict(self, mentions: Sequence[Mention]) -> list[Prediction]:
        """One prediction for each event, in order. The events' own arguments are not read."""
        self._check_types(mentions)
        predictions = []
        for at in range(0, len(mentions), _CHUNK):
            chunk = mentions[at : at + _CHUNK]
            voters = [(self._network, self._selector), *self._partners]
            readings = [
                network.read(chunk, selector, self._habits, self._dtype) for network, selector in voters
            ]
            predictions += [
                answers.decide(self._network.reader, mention, answers.voted(votes), self.report.threshold)
                for mention, *votes in zip(chunk, *readings, strict=True)
            ]
        return predictions

    def add_instances(self, documents: Sequence[Document]) -> int:
        """Stores new labels in the instance database, with no training. Returns how many it now holds."""
        labelled = mentions(self.schema.respell(documents))
        self._check_types(labelled)
        if labelled:
            reader, backbone = self._network.reader, self._network.backbone
            # Instance states come from the encoder as it was before training. Keys need only the embeddings.
            frozen = Backbone.pretrained(self.settings.backbone) if self.settings.retrieval else backbone
            new, path = InstanceDatabase.build(labelled, reader, frozen), self._files / storage.INSTANCES
            with FileLock(self._files.parent / storage.LOCK):
                database = InstanceDatabase.load(path).joined(new)
                database.save(path)
            self._selector = Selector(database, reader, backbone)
        return len(self._selector.database.entries)

    def _check_types(self, events: Sequence[Mention]) -> None:
        for mention in events:
            if mention.event.type not in self.schema.types:
                raise InputError(
                    f"{mention.document.origin or mention.document.id}: the model does not know the "
                    f"type {mention.event.type!r}; add labels or a schema for it, and train again"
                )


def _loaded(
    files: Path, blank: Backbone, reader: Reader, precision: Precision
) -> tuple[Network, torch.dtype]:
    network = Network(blank, reader)
    load_model(network, files / storage.WEIGHTS)
    if precision == "auto" and reader.layout.few_labels:
        # A model trained on few labels wins by thin margins, and int8 costs it one or two points of F1.
        return network, hardware.training_type(precision)
    return network, hardware.prepare_to_predict(blank.model, precision)
