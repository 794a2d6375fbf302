import tarfile
from pathlib import Path

import pytest
from scripted import attack, attacks, teachable, write_jsonl


@pytest.fixture
def workplace(tmp_path, server):
    """A working folder with labels, inputs and a schema."""
    server.model, folder = teachable, tmp_path / "work"
    folder.mkdir()
    write_jsonl(folder / "labels.jsonl", attacks(6) + attacks(5, kind="raid"))
    write_jsonl(folder / "in.jsonl", [attack(number) for number in range(20, 60)])
    (folder / "schema.yaml").write_text("types: {attack: [attacker, place]}")
    return folder


@pytest.fixture
def optimize(server):
    return "optimize", "labels.jsonl", "--no-mile", *_llm(server)


@pytest.fixture
def extract(server):
    return "extract", "in.jsonl", "--schema=schema.yaml", "--out=out.jsonl", *_llm(server)


def _llm(server):
    return "--llm=vllm:scripted", f"--base-url={server.url}", "--concurrency=2"


@pytest.fixture
def unpack():
    """Unpacks a working folder that an earlier version left. `make_project.py` makes them."""

    def into(made_by, folder):
        with tarfile.open(Path(__file__).parent / "projects" / f"{made_by}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return into
