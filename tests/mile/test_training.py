import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError, RolecallError
from rolecall.core.schema import Schema
from rolecall.mile import storage
from rolecall.mile.plan import plan
from rolecall.mile.predictor import Predictor
from rolecall.mile.settings import PRESETS, MileSettings
from rolecall.mile.training import train

from .samples import ENCODER, QUICK, corpus, document

TINY = QUICK.model_copy(update={"frozen_layers": 5})


def weights(folder):
    return load_file(storage.read_manifest(folder).files(folder) / storage.WEIGHTS)


def stop_at(step):
    def on_progress(done, total, note):
        if done == step:
            raise KeyboardInterrupt

    return on_progress


def test_a_resumed_run_gives_the_same_model_as_an_unbroken_one(tmp_path):
    settings = TINY.model_copy(update={"validation": 0.1, "folds": 2, "retrieval": True, "batch_size": 16})
    labels, steps = corpus(21), []
    unbroken = train(labels, Schema(), tmp_path / "a", settings)
    with pytest.raises(KeyboardInterrupt):
        train(
            labels,
            Schema(),
            tmp_path / "b",
            settings.model_copy(update={"checkpoint_seconds": 0}),
            stop_at(5),
        )
    resumed = train(labels, Schema(), tmp_path / "b", settings, lambda done, *_: steps.append(done))
    assert min(filter(None, steps)) == 6
    assert resumed.held_out == unbroken.held_out
    assert sorted(found.document_id for found in resumed.held_out) == sorted(d.id for d in labels)
    assert "cross-validation" in resumed.note
    first, second = weights(tmp_path / "a"), weights(tmp_path / "b")
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not list((tmp_path / "b").glob("checkpoint*"))


def test_a_partner_votes_and_a_stop_in_its_training_repeats_none_of_the_first_network(tmp_path):
    alone = TINY.model_copy(update={"roles_per_pass": 12, "validation": 0.1, "folds": 1, "refit": False})
    paired = alone.model_copy(update={"partner": ENCODER, "checkpoint_seconds": 0})
    labels, notes = corpus(21), []

    def stop_in_the_partner(done, total, note):
        if note.startswith("partner"):
            raise KeyboardInterrupt

    reports = [train(labels, Schema(), tmp_path / name, s) for name, s in (("one", alone), ("two", paired))]
    with pytest.raises(KeyboardInterrupt):
        train(labels, Schema(), tmp_path / "resumed", paired, stop_in_the_partner)
    resumed = train(labels, Schema(), tmp_path / "resumed", paired, lambda *a: notes.append(a[2]))
    assert reports[0].held_out != reports[1].held_out == resumed.held_out
    assert not any(note.startswith("training") for note in notes)
    one, two, again = (
        Predictor.load(tmp_path / n).predict(mentions(labels)) for n in ("one", "two", "resumed")
    )
    assert one != two == again
    assert [found.instances for found in one] == [found.instances for found in two]
    files = storage.read_manifest(tmp_path / "two").files(tmp_path / "two")
    (files / storage.PARTNER / storage.WEIGHTS).unlink()
    assert storage.intact_manifest(tmp_path / "two") is None


def test_few_labels_train_no_partner(tmp_path):
    train(corpus(4), Schema(), tmp_path, TINY.model_copy(update={"partner": str(tmp_path / "missing")}))
    assert len(Predictor.load(tmp_path).predict(mentions(corpus(2)))) == 2


def test_a_model_is_reused_survives_a_failed_run_and_is_replaced_by_a_finished_one(tmp_path):
    report = train(corpus(4), Schema(), tmp_path, TINY)
    assert (report.estimate, report.held_out) == (None, [])
    assert train(corpus(4), Schema(), tmp_path, TINY, stop_at(0)) == report
    with pytest.raises(KeyboardInterrupt):
        train(corpus(5), Schema(), tmp_path, TINY, stop_at(1))
    assert Predictor.load(tmp_path).report == report
    assert train(corpus(5), Schema(), tmp_path, TINY).events == 5
    assert len(list(tmp_path.glob("model-*"))) == 1


def test_damaged_files_are_reported_and_training_repairs_them(tmp_path):
    train(corpus(4), Schema(), tmp_path, TINY)
    manifest = storage.read_manifest(tmp_path)
    (manifest.files(tmp_path) / storage.WEIGHTS).write_bytes(b"cut short")
    storage.checkpoint(tmp_path, manifest.fingerprint).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Predictor.load(tmp_path)
    train(corpus(4), Schema(), tmp_path, TINY)
    assert len(Predictor.load(tmp_path).predict(mentions(corpus(2)))) == 2


def test_the_default_model_learns_from_a_handful_and_gives_no_estimate(tmp_path):
    far = document("far", "Ivan spoke." + " Then" * 70 + " it sold.", "trade.sell", "sold", seller="Ivan")
    report = train([*corpus(5), far], Schema(), tmp_path, MileSettings())
    assert report.estimate is None and report.note.startswith("Too few labels")
    assert report.unreachable_arguments == 1
    query = document("q", "On Monday, Maria Lopez sold bicycles in Madrid.", "trade.sell", "sold")
    (prediction,) = Predictor.load(tmp_path).predict(mentions([query]))
    assert {("seller", "Maria Lopez"), ("place", "Madrid")} <= {
        (a.role, a.text) for a in prediction.arguments
    }


def test_training_stops_when_held_out_labels_stop_improving(tmp_path):
    changes = {"validation": 0.1, "folds": 1, "epochs": 40, "patience": 1, "batch_size": 16}
    notes = []
    report = train(
        corpus(21), Schema(), tmp_path, TINY.model_copy(update=changes), lambda *a: notes.append(a[2])
    )
    assert report.stopped_early
    assert "training, epoch 40 of 40" not in notes


def test_the_second_stage_leaves_the_encoder_alone(tmp_path):
    for epochs in (0, 1):
        settings = TINY.model_copy(update={"retrieval": True, "second_stage_epochs": epochs})
        train(corpus(4), Schema(), tmp_path / str(epochs), settings)
    one, two = weights(tmp_path / "0"), weights(tmp_path / "1")
    changed = {name for name in one if not torch.equal(one[name], two[name])}
    assert "head.attention.out_proj.weight" in changed
    assert all(name.startswith("head.") for name in changed)


@pytest.mark.parametrize("folds", [1, 3])
def test_no_document_is_on_both_sides_of_a_split(make_reader, folds):
    labels = [d.model_copy(update={"events": d.events * 2}) for d in corpus(30)]
    events, reader = mentions(labels), make_reader(labels)
    settings = MileSettings(folds=folds, retrieval=True)
    phases = plan(events, [reader.passages(m) for m in events], settings, len(events))
    assert sum(phase.predicts for phase in phases) == folds
    for phase in phases:
        assert not {events[n].document.id for n in phase.events} & {
            events[n].document.id for n in phase.held_out
        }
    assert {n for phase in phases for n in phase.events} == set(range(len(events)))


def test_unscored_labels_are_learned_from_but_never_held_out_nor_leak_a_held_out_text(make_reader):
    labels = corpus(60)
    events, reader = mentions([*labels, *labels[:24]]), make_reader(labels)
    first, last = plan(events, [reader.passages(m) for m in events], MileSettings(folds=1), 24)
    assert len(first.held_out) >= 10 and max(first.held_out) < 24
    assert not {events[n].document.text for n in first.events} & {
        events[n].document.text for n in first.held_out
    }
    assert set(last.events) == set(range(len(events)))


def test_unscored_labels_alone_train_a_model_with_no_estimate(tmp_path):
    report = train([], Schema(), tmp_path, TINY.model_copy(update={"validation": 0.1}), unscored=corpus(21))
    assert (report.events, report.estimate, report.held_out) == (21, None, [])


def test_a_folder_holds_only_json_and_safetensors(trained):
    files = [path for path in trained.rglob("*") if path.is_file() and path.name != storage.LOCK]
    assert {path.suffix for path in files} == {".json", ".safetensors"}


def test_bad_input_is_named(tmp_path):
    with pytest.raises(InputError, match="no arguments"):
        train([Document(id="d", text="Calm.", events=[])], Schema(), tmp_path, TINY)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="cannot be loaded"):
        train(corpus(3), Schema(), tmp_path, TINY.model_copy(update={"backbone": str(tmp_path / "empty")}))
    with FileLock(tmp_path / storage.LOCK), pytest.raises(RolecallError, match="another process"):
        train(corpus(3), Schema(), tmp_path, TINY)


def test_settings_are_described_and_load_no_ml_library():
    assert all(field.description for field in MileSettings.model_fields.values())
    assert all(MileSettings.model_validate(preset.model_dump()) == preset for preset in PRESETS.values())
    code = "import sys, rolecall.mile.settings, rolecall.mile.results; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "mile.md").read_text(encoding="utf-8")
    for name, field in MileSettings.model_fields.items():
        assert f"| `{name}` |" in manual and field.description in manual
