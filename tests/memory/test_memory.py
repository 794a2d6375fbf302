import shutil
import sqlite3
import subprocess
import sys

import pytest

from rolecall import InputError, Project
from rolecall.memory.record import FORMAT_VERSION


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
    "damage", [shutil.rmtree, lambda folder: (folder / "chroma.sqlite3").write_bytes(b"x" * 999)]
)
def test_a_lost_index_is_rebuilt_from_the_record(stocked, damage):
    best(stocked, "cost")
    damage(stocked.folder / "chroma")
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


def test_a_newer_format_is_refused_untouched(tmp_path):
    path = tmp_path / "record.sqlite"
    sqlite3.connect(path).execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}").connection.close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="Upgrade Rolecall"):
        Project(tmp_path).rules.current()
    assert path.read_bytes() == before


def test_a_file_that_is_not_a_record_is_named(tmp_path):
    (tmp_path / "record.sqlite").write_text("not a database " * 100)
    with pytest.raises(InputError, match=r"record\.sqlite: the project is damaged"):
        Project(tmp_path).rules.current()
