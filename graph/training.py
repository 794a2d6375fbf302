"""Trains MILE and the detector into a project."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from rolecall.core.documents import Document, mentions
from rolecall.core.schema import Schema
from rolecall.graph import validation
from rolecall.graph.progress import OnProgress, Update
from rolecall.graph.strategy import Strategy, mile_folder
from rolecall.memory import consent
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import Record
from rolecall.mile.detection.manifest import DetectorReport
from rolecall.mile.results import TrainingReport
from rolecall.mile.settings import PRESETS, MileSettings

logger = logging.getLogger(__name__)


class Taught(NamedTuple):
    """Documents that an LLM labelled. They are learned from, and never scored on."""

    for_mile: Sequence[Document] = ()
    for_detector: Sequence[Document] = ()


class MileReport(BaseModel):
    training: TrainingReport
    detector: DetectorReport
    strategy: Strategy


def settings_after_optimize(record: Record, labels: Sequence[Document]) -> MileSettings | None:
    """A model that the user asked for may have taken hours, so `optimize` never makes it a lesser one."""
    requested = record.setting("requested_mile")
    if not (requested and mile_folder(record.folder).exists()):
        return MileSettings()
    if requested["events"] > len(mentions(labels)):
        logger.warning("MILE stays as it is: `mile train` or `mile distill` gave it more labels than these.")
        return None
    settings = MileSettings.model_validate(requested["settings"])
    for name in settings.backbones:
        if name not in PRESETS["accurate"].backbones and not consent.may_load(record.folder, name):
            logger.warning(
                "MILE stays as it is: you have not chosen its backbone on this machine. "
                "Name it once, with `mile train %s%s`.",
                "--backbone " if name == settings.backbone else "--set partner=",
                name,
            )
            return None
    return settings


def train_mile(
    record: Record,
    labels: Sequence[Document],
    schema: Schema,
    settings: MileSettings,
    on_progress: OnProgress,
    *,
    on_request: bool = False,
    taught: Taught | None = None,
) -> MileReport:
    """Calls no LLM. `on_request` says that the user asked for this model, not `optimize`."""
    from rolecall.mile import hardware
    from rolecall.mile.detection import detector
    from rolecall.mile.training import train

    def report_step(done: int, total: int, note: str) -> None:
        on_progress(Update("MILE", note, done, total))

    folder, (unscored, for_detector) = mile_folder(record.folder), taught or Taught()
    record.require_inside(folder.name)
    for name in settings.backbones:
        consent.agree(record.folder, name)
    training = train(labels, schema, folder, settings, report_step, unscored=unscored)
    found = detector.train([*labels, *for_detector], schema, folder, report_step)
    hardware.return_freed_memory()
    with record.transaction():
        record.schema = record.schema.merged(schema)
        if on_request:
            record.remember(
                "requested_mile",
                {"settings": settings.model_dump(), "events": len(mentions([*labels, *unscored]))},
            )
            LabelStore(record).keep(labels)
        strategy = validation.revalidated(record, [*labels, *unscored], training)
        if taught:
            strategy = strategy.model_copy(update={"best": "mile", "why": "it was distilled from the LLM"})
            strategy.save(record)
    return MileReport(training=training, detector=found, strategy=strategy)
