"""A team's rule memory, on a real Chroma server."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from scripted import attack, attacks, careless

from rolecall import BudgetReached, InputError, OptimizeSettings, Project, RolecallError, diagnose
from rolecall.memory import team

COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
ONCE = OptimizeSettings(iterations=0)


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}"


@contextmanager
def running(folder):
    url = unused_address()
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder, "--host", "127.0.0.1"]
    with subprocess.Popen(
        [*command, "--port", url.rpartition(":")[2]], cwd=folder, stdout=subprocess.DEVNULL
    ) as process:
        try:
            with httpx2.Client(base_url=url, trust_env=False) as client:
                while not answers(client):
                    assert process.poll() is None
                    time.sleep(0.1)
                yield client, process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def chroma(tmp_path_factory):
    with running(tmp_path_factory.mktemp("chroma")) as (client, _):
        yield client


def answers(client):
    with suppress(httpx2.TransportError):
        return client.get("/api/v2/heartbeat").is_success


@pytest.fixture
def url(chroma):
    chroma.delete(f"{COLLECTIONS}/{team.COLLECTION}")
    return str(chroma.base_url)


@pytest.fixture
def stored(chroma):
    def everything():
        [collection] = chroma.get(COLLECTIONS).json()
        return chroma.post(
            f"{COLLECTIONS}/{collection['id']}/get", json={"include": ["metadatas", "documents"]}
        ).text

    return everything


@pytest.fixture
def colleague(tmp_path, url):
    with Project(tmp_path / "colleague") as other:
        other.rules.edit("attack", "attacker", semantics="Whoever opens fire.")
        other.rules.share(url)
        yield other


def first_writer_prompt(server):
    return next(asked.prompt for asked in server.asked if asked.is_writer)


def test_what_one_project_learns_another_recalls(tmp_path, project, url, server, llm):
    server.model = lambda asked: (
        asked.rules(span="Never the article.") if asked.is_writer else careless(asked)
    )
    project.optimize(attacks(5), ONCE, llm=llm, mile=False, chroma_url=url)
    server.asked.clear()
    with Project(tmp_path / "second") as second:
        second.optimize([attack(7)], ONCE, llm=llm, mile=False, chroma_url=url)
        assert "Never the article." in first_writer_prompt(server)
        assert second.rules.get("attack", "attacker").checks == ("drop_article",)


def test_a_project_changes_only_its_own_rules(tmp_path, project, colleague, url, stored):
    project.rules.edit("attack", "attacker", semantics="An old draft.")
    project.rules.share(url)
    project.rules.edit("attack", "attacker", semantics="The aggressor.")
    project.rules.share()
    found = {match.rule.semantics: match.from_team for match in project.rules.search("attacker")}
    assert found == {"The aggressor.": False, "Whoever opens fire.": True}

    shutil.copytree(project.folder, tmp_path / "copy")
    with Project(tmp_path / "copy") as copy:
        copy.rules.edit("attack", "attacker", semantics="A copy's view.")
        copy.rules.share(url)
        copy.rules.stop_sharing()
    assert [text in stored() for text in ("old draft", "aggressor", "opens fire", "copy's")] == [0, 1, 1, 0]


def test_no_text_of_a_document_reaches_the_server(project, url, llm, stored):
    labels = attacks(5)
    labels[0]["text"] += " Their secret depot lies under the old mill."
    project.optimize(labels, llm=llm, mile=False, chroma_url=url)
    quoting = "Name the town. Not as in: secret depot lies under the old mill. Kabul is one."
    project.rules.edit("attack", "place", validity=quoting)
    project.rules.share()
    assert "Name the town." in stored()
    assert not any(
        text in stored() for text in ("depot", "Kabul", "shelled", "rebels", "attack-0", str(project.folder))
    )
    assert project.rules.get("attack", "place").validity == quoting


def test_what_the_team_writes_during_a_run_does_not_reach_it(project, colleague, url, server, llm):
    with pytest.raises(BudgetReached):
        project.optimize(attacks(5), llm=llm, mile=False, chroma_url=url, max_tokens=0)
    colleague.rules.edit("attack", "attacker", semantics="Written meanwhile.")
    colleague.rules.share()
    project.optimize(attacks(5), mile=False)
    assert "Whoever opens fire." in first_writer_prompt(server)
    assert not any("meanwhile" in str(asked.body) for asked in server.asked)
    assert "Written meanwhile." in [match.rule.semantics for match in project.rules.search("attacker")]


def test_an_entry_that_cannot_be_read_is_passed_over(project, colleague, chroma, url):
    [collection] = chroma.get(COLLECTIONS).json()
    entry = {"ids": ["x"], "embeddings": [[0.1] * 384], "metadatas": [{"owner": "newer", "rule": "{}"}]}
    chroma.post(f"{COLLECTIONS}/{collection['id']}/add", json=entry).raise_for_status()
    project.rules.share(url)
    assert [match.rule.semantics for match in project.rules.search("attacker")] == ["Whoever opens fire."]


def test_a_server_in_a_received_folder_waits_for_agreement(tmp_path, colleague, server, llm, cli):
    shutil.copytree(colleague.folder, tmp_path / "rolecall-project")
    with Project(tmp_path / "rolecall-project") as received:
        with pytest.raises(InputError, match="have not chosen"):
            received.optimize(attacks(2), llm=llm, mile=False)
        assert not server.asked
    assert cli("rules", "share", "--stop").status == 0
    assert "from the team" not in cli("rules", "search", "attacker").out


def test_a_server_that_is_down_hangs_or_is_not_chroma_is_named(project, server, llm, monkeypatch):
    monkeypatch.setattr(team, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        problems = {
            unused_address().replace("//", "//me:secret@"): "could not be reached",
            f"http://127.0.0.1:{silent.getsockname()[1]}": "did not answer in",
            server.url: "answered with status",
        }
        for address, problem in problems.items():
            with pytest.raises(RolecallError, match=f"rule memory at http://127.0.0.1:.* {problem}"):
                project.optimize(attacks(2), llm=llm, mile=False, chroma_url=address)
    with pytest.raises(InputError, match="takes an address"):
        project.rules.share("localhost:8000")
    assert not server.asked


def test_rules_outlast_a_server_that_dies_during_the_run(tmp_path, project, url, server, llm, stored, caplog):
    def fatal(asked):
        process.kill()
        return careless(asked)

    server.model = fatal
    with running(tmp_path) as (client, process):
        project.optimize(attacks(3), ONCE, llm=llm, mile=False, chroma_url=str(client.base_url))
    assert "`rules share` will send them" in caplog.text
    assert project.rules.search("attacker")
    [problem] = [f for f in diagnose(project.folder, llm="batch:m").findings if f.status == "failed"]
    assert (problem.check, "--stop" in problem.fix) == ("team's rule memory", True)
    with pytest.raises(RolecallError, match=r"could not be reached.*rules share --stop"):
        project.optimize(attacks(4), ONCE, mile=False)
    assert project.rules.share(url) == 2
    assert "Who or where." in stored()
