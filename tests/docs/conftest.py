"""A reader's working folder, with a scripted model for the local LLM and a small backbone for MILE."""

import json
import os
import shutil

import pytest

import rolecall
from rolecall.agents.llm import local
from rolecall.agents.llm.messages import QUOTES, Reply
from rolecall.mile import training
from rolecall.ui.server import PageServer

from .pages import ROOT

SMALL = {
    "backbone": "sentence-transformers/all-MiniLM-L6-v2",
    "frozen_layers": 5,
    "folds": 1,
    "fewest_steps": 2,
    "epochs": 1,
}
LABELS, REPORTS = rolecall.EXAMPLE / "labels.jsonl", rolecall.EXAMPLE / "reports.jsonl"


class Obliging:
    """Answers in whatever shape is asked for, and quotes the bundled example's labels."""

    def __init__(self, *_):
        documents = rolecall.convert([LABELS, REPORTS])
        self._labels = sorted({(a.role, a.text) for d in documents for e in d.events for a in e.arguments})

    def complete(self, request, key):
        return Reply(text=json.dumps(self._fill(request.shape, "", request.quotable)))

    def _fill(self, shape, name, text):
        if shape == QUOTES:
            return [value for role, value in self._labels if role == name and value in text]
        if "anyOf" in shape:
            return self._fill(shape["anyOf"][-1], name, text)
        if shape["type"] == "object":
            return {key: self._fill(inner, key, text) for key, inner in shape["properties"].items()}
        return [] if shape["type"] == "array" else shape.get("enum", ["As the text states it."])[0]


@pytest.fixture(scope="module")
def small_models():
    train = training.train

    def quickly(labels, schema, folder, settings, *more, **options):
        return train(labels, schema, folder, settings.model_copy(update=SMALL), *more, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "LocalBackend", Obliging)
        patch.setattr(training, "train", quickly)
        patch.setattr(PageServer, "run", lambda server: server._socket.close())
        patch.setattr("webbrowser.open", lambda _: True)
        yield


@pytest.fixture(scope="module")
def learned(small_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    with pytest.MonkeyPatch.context() as patch, rolecall.Project(folder / "project") as project:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        project.optimize(LABELS, schema=rolecall.EXAMPLE / "schema.yaml")
        project.extract(REPORTS, using="llm")
    return project.folder


@pytest.fixture
def workplace(learned, tmp_path):
    """The files and projects that the pages take for granted. All of them are the bundled example."""
    for name in ("rolecall-project", "mine"):
        shutil.copytree(learned, tmp_path / name, copy_function=_link_weights)
    (tmp_path / "src").symlink_to(ROOT / "src")
    for path in rolecall.EXAMPLE.iterdir():
        shutil.copy(path, tmp_path)
    shutil.copy(REPORTS, tmp_path / "inputs.jsonl")
    (tmp_path / "reports").mkdir()
    for document in rolecall.convert(REPORTS):
        (tmp_path / "reports" / f"{document.id}.txt").write_text(document.text, encoding="utf-8")


def _link_weights(source, target):
    (os.link if source.endswith(".safetensors") else shutil.copy2)(source, target)
