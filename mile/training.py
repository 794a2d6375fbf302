"""Trains a model into a folder."""

import hashlib
import json
import shutil
import time
from collections.abc import Sequence
from itertools import accumulate, repeat
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from rolecall.core import scoring
from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.errors import InputError, RolecallError
from rolecall.core.schema import Schema
from rolecall.mile import answers, hardware, storage
from rolecall.mile.answers import Labelled
from rolecall.mile.backbone import Backbone
from rolecall.mile.habits import Habits
from rolecall.mile.instances import InstanceDatabase
from rolecall.mile.network import Network
from rolecall.mile.passages import Layout, Passage, Reader
from rolecall.mile.plan import FEWEST_TO_SPLIT, plan
from rolecall.mile.results import HeldOut, OnProgress, TrainingReport
from rolecall.mile.settings import MileSettings
from rolecall.mile.trainer import Position, Trainer

_ONE_ROLE_TOKENS = 60_000
"""Asking one role a pass learns more from few labels, and is affordable up to this many tokens an epoch."""

_ROLES_PER_PASS = 12


def train(
    documents: Sequence[Document],
    schema: Schema,
    folder: Path,
    settings: MileSettings,
    on_progress: OnProgress = lambda done, total, note: None,
    *,
    unscored: Sequence[Document] = (),
) -> TrainingReport:
    """Trains, resumes, or returns the stored report if the folder already holds this very model.

    Types and roles that the schema lacks are added from the labels. `unscored` documents, such as an LLM's
    answers, are learned from but never held out, so the estimate and the threshold rest on `documents` alone.
    """
    schema = schema.covering([*documents, *unscored])
    labelled, scored = mentions(schema.respell([*documents, *unscored])), len(mentions(documents))
    if not any(mention.event.arguments for mention in labelled):
        raise InputError("the labels hold no arguments to learn from")
    fingerprint = _fingerprint(labelled, scored, schema, settings)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / storage.LOCK, timeout=0):
            stored = storage.intact_manifest(folder)
            if stored and stored.fingerprint == fingerprint:
                return stored.report
            return _train(labelled, scored, schema, folder, settings, fingerprint, on_progress)
    except Timeout:
        raise RolecallError(f"{folder}: another process is training this model") from None


def _train(
    labelled: list[Mention],
    scored: int,
    schema: Schema,
    folder: Path,
    settings: MileSettings,
    fingerprint: str,
    on_progress: OnProgress,
) -> TrainingReport:
    started = time.monotonic()
    on_progress(0, 1, f"loading {' and '.join(settings.backbones)}")
    backbone = Backbone.pretrained(settings.backbone)
    reader, passages = _questions(labelled, schema, settings, backbone)
    if not any(passages):
        raise InputError("the labelled documents hold no text to learn from")
    # A partner starts with no skill at pointing, which few labels cannot teach it.
    has_partner = bool(settings.partner) and reader.layout.roles_per_pass > 1
    partner = Backbone.pretrained(settings.partner, trimmed=True) if has_partner else None
    on_progress(0, 1, "building the instance database")
    storage.drop_checkpoints(folder, but=fingerprint)
    trainers = [_trainer(labelled, backbone, reader, passages, storage.checkpoint(folder, fingerprint))]
    if partner:
        own, checkpoint = reader.for_partner(partner), storage.checkpoint(folder, fingerprint, partner=True)
        trainers.append(_trainer(labelled, partner, own, list(map(own.passages, labelled)), checkpoint))
    phases, preparing = plan(labelled, passages, settings, scored), time.monotonic() - started

    positions = [trainers[0].run(phases, on_progress)]
    if partner:
        trainers[0].save(moments={})
        positions.append(
            trainers[1].run(phases, lambda done, total, note: on_progress(done, total, f"partner, {note}"))
        )
    positions[0].seconds += preparing

    manifest = storage.Manifest(
        fingerprint=fingerprint,
        settings=settings,
        event_schema=schema,
        layout=reader.layout,
        habits=Habits.of(labelled, settings),
        has_partner=has_partner,
        report=_report(labelled, scored, passages, reader, positions),
    )
    files = manifest.files(folder)
    shutil.rmtree(files, ignore_errors=True)
    for trainer, place in zip(trainers, (files, files / storage.PARTNER), strict=False):
        trainer.network.save(place)
    trainers[0].database.save(files / storage.INSTANCES)
    storage.publish(folder, manifest)
    storage.drop_checkpoints(folder)
    return manifest.report


def _trainer(
    labelled: Sequence[Mention],
    backbone: Backbone,
    reader: Reader,
    passages: Sequence[list[Passage]],
    checkpoint: Path,
) -> Trainer:
    torch.manual_seed(reader.settings.seed)
    network = Network(backbone, reader)
    return Trainer(
        network, labelled, passages, InstanceDatabase.build(labelled, reader, backbone), checkpoint
    )


def _questions(
    labelled: Sequence[Mention], schema: Schema, settings: MileSettings, backbone: Backbone
) -> tuple[Reader, list[list[Passage]]]:
    """Each event's passages, with one role in each unless that is too costly."""

    def reader_of(roles_per_pass: int) -> Reader:
        layout = Layout.of(labelled, roles_per_pass)
        return Reader(backbone.vocabulary, schema, settings, layout, backbone.position_limit)

    reader = reader_of(settings.roles_per_pass or 1)
    if not settings.roles_per_pass:
        tokens = accumulate(len(passage.ids) for mention in labelled for passage in reader.passages(mention))
        if any(so_far > _ONE_ROLE_TOKENS for so_far in tokens):
            reader = reader_of(_ROLES_PER_PASS)
    return reader, [reader.passages(mention) for mention in labelled]


def _report(
    labelled: Sequence[Mention],
    scored: int,
    passages: Sequence[list[Passage]],
    reader: Reader,
    positions: Sequence[Position],
) -> TrainingReport:
    held_out = [
        Labelled(labelled[event], answers.voted([p.held_out[event] for p in positions]))
        for event in sorted(positions[0].held_out)
    ]
    threshold = answers.choose_threshold(reader, held_out)
    counts = answers.counts(reader, held_out, threshold)
    enough = len(counts) >= scoring.FEWEST_FOR_INTERVAL and scoring.total(counts).gold >= FEWEST_TO_SPLIT
    if enough:
        how = "by cross-validation" if len(held_out) == scored else "held out"
        note = f"Scored on {len(held_out)} events {how}."
    elif reader.settings.validation:
        note = (
            f"Too few labels for an estimate: it takes {FEWEST_TO_SPLIT} events "
            f"in {scoring.FEWEST_FOR_INTERVAL} documents, and {FEWEST_TO_SPLIT} held-out arguments."
        )
    else:
        note = "There is no estimate, since validation is off."
    return TrainingReport(
        events=len(labelled),
        arguments=sum(len(mention.event.arguments) for mention in labelled),
        unreachable_arguments=sum(map(_unreachable, labelled, passages, repeat(reader.layout.longest_span))),
        seconds=round(sum(position.seconds for position in positions), 1),
        device=hardware.device().type,
        stopped_early=positions[0].stopped_early,
        threshold=threshold,
        estimate=scoring.score(counts) if enough else None,
        note=note,
        held_out=[
            HeldOut(
                document_id=mention.document.id,
                event_index=mention.index,
                prediction=answers.decide(reader, mention, reading, threshold),
            )
            for mention, reading in held_out
        ],
    )


def _unreachable(mention: Mention, passages: Sequence[Passage], longest: int) -> int:
    reached = {
        (role, passage.words[first].start, passage.words[last].end)
        for passage in passages
        for role in passage.slots
        for first, last in passage.gold(role, longest)
    }
    return sum((a.role, a.start, a.end) not in reached for a in mention.event.arguments)


def _fingerprint(labelled: Sequence[Mention], scored: int, schema: Schema, settings: MileSettings) -> str:
    found = hashlib.sha256(f"{storage.FORMAT} {scored} {schema.model_dump_json()}".encode())
    found.update(settings.model_dump_json(exclude={"checkpoint_seconds"}).encode())
    for mention in labelled:
        event = mention.event
        spans = [(a.role, a.start, a.end) for a in event.arguments]
        trigger = event.trigger and (event.trigger.start, event.trigger.end)
        found.update(json.dumps([mention.key, mention.document.text, event.type, trigger, spans]).encode())
    return found.hexdigest()[:16]
