"""`doctor`, and working with no network."""

import subprocess
import sys

import pytest
from huggingface_hub import constants
from scripted import Raw, attacks, careless

from rolecall import BudgetReached, Llm, diagnose
from rolecall.agents.llm.conversion import converted_folder
from rolecall.core.hub import cached_model
from rolecall.memory.embedding import embed
from rolecall.mile.detection.encoder import Encoder
from rolecall.mile.detection.manifest import DETECTOR_ENCODER


def finding(diagnosis, check):
    [found] = [finding for finding in diagnosis.findings if finding.check == check]
    return found


@pytest.fixture
def server(server):
    server.model = lambda asked: {"ready": "yes"} if "ready" in asked.prompt else careless(asked)
    return server


def test_a_sound_project_passes(project, llm, cli):
    project.optimize(attacks(3), llm=llm, mile=False)
    outcome = cli("doctor", "--json")
    statuses = {found["check"]: found["status"] for found in outcome.json["findings"]}
    assert (outcome.status, outcome.json["ok"]) == (0, True)
    assert {
        statuses[check] for check in ("packages", "llm", "embedding model", "project", "rule memory")
    } == {"ok"}


def test_it_makes_no_project_and_downloads_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    diagnosis = diagnose(tmp_path / "new")
    for check in ("llm", "embedding model", "MILE's backbone", "detector's encoder"):
        assert "--download" in finding(diagnosis, check).fix
    assert diagnosis.ok
    assert not list(tmp_path.iterdir())


def test_a_backend_that_does_not_work_gets_advice(server, llm, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert "set OPENAI_API_KEY" in finding(diagnose(llm="openai:m"), "llm").detail
    server.model = lambda _: Raw("Hello!")
    assert "cannot be used" in finding(diagnose(llm=llm), "llm").detail
    server.model = lambda _: Raw("model not found", status=404)
    outcome = cli("doctor", "--llm", "ollama:small", "--base-url", server.url)
    assert outcome.status == 1
    assert "ollama pull small" in outcome.out


def test_faults_in_a_project_are_found(tmp_path, project, server, llm, monkeypatch):
    with project, pytest.raises(BudgetReached):
        project.optimize(attacks(3), llm=llm, mile=False, max_tokens=0)
    assert "has not finished" in finding(diagnose(project.folder), "runs").detail

    server.asked.clear()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another-user"))
    assert "have not chosen" in finding(diagnose(project.folder), "llm").detail
    assert not server.asked

    (project.folder / "record.sqlite").write_bytes(b"not a database " * 100)
    diagnosis = diagnose(project.folder)
    assert not diagnosis.ok
    assert "damaged" in finding(diagnosis, "project").detail


def test_cached_models_load_without_asking_the_hub(server, monkeypatch):
    embed(["This fills the cache."])
    Encoder.pretrained()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    program = (
        "from rolecall.memory.embedding import *; from rolecall.mile.detection.encoder import *; "
        "embed(['text']); Encoder.pretrained()"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
    assert server.paths == []


def test_a_download_that_was_stopped_does_not_count(tmp_path, monkeypatch):
    repository = tmp_path / f"models--{DETECTOR_ENCODER.replace('/', '--')}"
    (snapshot := repository / "snapshots" / "abc").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    for name in ("config.json", "model.safetensors", "vocab.json", "merges.txt"):
        assert cached_model(DETECTOR_ENCODER) is None
        (snapshot / name).touch()
    assert cached_model(DETECTOR_ENCODER) == snapshot


def test_model_folders_with_one_name_share_no_conversion_or_reply(tmp_path, monkeypatch):
    seen = set()
    for place, weights in (("a", "first"), ("b", "first"), ("b", "retrained")):
        (tmp_path / place / "model").mkdir(parents=True, exist_ok=True)
        (tmp_path / place / "model" / "model.safetensors").write_text(weights)
        monkeypatch.chdir(tmp_path / place)
        seen |= {converted_folder("./model", cuda=False), Llm(spec="local:./model").identity[0]}
    assert len(seen) == 6


def test_the_api_and_the_commands_load_no_heavy_library():
    program = "import sys, rolecall, rolecall.cli; rolecall.Project; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    ).stdout
    assert not {"chromadb", "langchain_core", "pandas", "torch", "transformers"} & set(loaded.split())
