import os
import shutil
import subprocess
import sys

import pytest

from rolecall import InputError, Project
from rolecall.memory import rule_index


@pytest.fixture
def stocked(project):
    project.rules.edit("attack", "victim", semantics="The person who is hurt or killed.")
    project.rules.edit("sale", "price", semantics="The amount of money paid.")
    return project


def best(project, query):
    return project.rules.search(query)[0].role


def test_search_goes_by_meaning(stocked):
    assert (best(stocked, "casualties and wounded"), best(stocked, "what did it cost")) == ("victim", "price")


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda folder: (folder / "chroma.sqlite3").write_bytes(b"x" * 999),
        lambda folder: os.truncate(folder / "chroma.sqlite3", 50_000),
    ],
)
def test_a_lost_index_is_rebuilt_from_the_record(stocked, damage):
    best(stocked, "cost")
    damage(stocked.folder / "chroma-rules")
    assert best(stocked, "what did it cost") == "price"


def test_the_index_catches_up_with_another_process(stocked):
    best(stocked, "cost")
    script = (
        "import rolecall, sys; rules = rolecall.Project(sys.argv[1]).rules;"
        "rules.edit('sale', 'price', semantics='A pet.'); rules.search('x')"
    )
    subprocess.run([sys.executable, "-c", script, stocked.folder], check=True)
    matches = stocked.rules.search("a dog or a cat")
    assert [match.rule.semantics for match in matches] == ["A pet.", "The person who is hurt or killed."]


def test_a_file_that_is_not_a_record_is_named(tmp_path):
    (tmp_path / "record.sqlite").write_text("not a database " * 100)
    with pytest.raises(InputError, match=r"record\.sqlite: the project is damaged"):
        Project(tmp_path).rules.current()


def test_a_sound_index_is_not_built_again(stocked, monkeypatch):
    best(stocked, "cost")
    embedded, embed = [], rule_index.embed
    monkeypatch.setattr(rule_index, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    best(stocked, "cost")
    assert embedded == ["cost"]
