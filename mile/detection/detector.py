"""Trains a detector into a model folder, and finds events with it."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from torch import Tensor

from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError
from rolecall.core.evidence import Found
from rolecall.core.files import write_text
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.mile import storage
from rolecall.mile.detection import topics, triggers
from rolecall.mile.detection.encoder import Encoder
from rolecall.mile.detection.manifest import (
    DETECTOR_ENCODER,
    MANIFEST,
    DetectorReport,
    Manifest,
    read_manifest,
    types_without_triggers,
)
from rolecall.mile.results import OnProgress

_FORMAT = 2
_EXAMPLES = "examples.safetensors"


class Detector:
    def __init__(self, folder: Path) -> None:
        """Needs no network."""
        manifest = read_manifest(folder)
        if manifest is None:
            raise InputError(f"{folder}: no detector is here; `rolecall mile train LABELS` makes one")
        self._parts: list[triggers.Triggers | topics.Topics] = []
        with storage.damage_reported(folder):
            encoder = Encoder.load(manifest.files(folder))
            tensors, words = storage.read_tensors(manifest.files(folder) / _EXAMPLES)
            if manifest.report.without_triggers:
                self._parts.append(topics.Topics(manifest.report.without_triggers, tensors, encoder))
            if manifest.report.with_triggers:
                self._parts.append(
                    triggers.Triggers(triggers.Words.model_validate_json(words), tensors, encoder)
                )

    def find(self, texts: Sequence[str]) -> list[list[Found]]:
        """Each text's events, in order."""
        by_part = [part.find(texts) for part in self._parts]
        return [[one for found in own for one in found] for own in zip(*by_part, strict=True)]


def train(
    labels: Sequence[Document], schema: Schema, folder: Path, on_progress: OnProgress = lambda *_: None
) -> DetectorReport:
    """Trains, or returns the stored report if the folder already holds this very detector."""
    labels = [document for document in labels if document.events is not None]
    marks = [
        (d.text, d.all_events_marked, [(e.type, e.trigger, e.arguments) for e in d.events or []])
        for d in labels
    ]
    name = fingerprint(_FORMAT, DETECTOR_ENCODER, schema, marks)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".detector.lock"):
        with suppress(InputError):
            if (stored := read_manifest(folder)) and stored.fingerprint == name:
                Detector(folder)  # A damaged one is trained again.
                return stored.report
        started, encoder = time.monotonic(), Encoder.pretrained()
        types = {mention.event.type for mention in mentions(labels)}
        without = sorted(types & types_without_triggers(labels, schema))
        with_triggers = sorted(types.difference(without))
        tensors: dict[str, Tensor] = topics.learn(labels, without, schema, encoder) if without else {}
        words, share = None, None
        if with_triggers:
            words, learned, share = triggers.learn(
                labels,
                with_triggers,
                encoder,
                lambda done, total: on_progress(done, total, "training the detector"),
            )
            tensors |= learned
        report = DetectorReport(
            with_triggers=with_triggers,
            without_triggers=without,
            marked_share=share,
            seconds=round(time.monotonic() - started, 1),
        )
        manifest = Manifest(fingerprint=name, report=report)
        files = manifest.files(folder)
        encoder.save(files)
        storage.write_tensors(files / _EXAMPLES, tensors, words.model_dump_json() if words else "")
        write_text(folder / MANIFEST, manifest.model_dump_json(indent=1))
        for old in set(folder.glob("detector-*")) - {files}:
            shutil.rmtree(old, ignore_errors=True)
    return report
