"""Full disks, read-only folders, damaged files, and two commands on one project."""

import threading
from functools import partial
from random import Random

import pytest
from faults.commands import SMALL_MILE, Command, as_ordinary_user, rows, run, with_room_for
from scripted import attack, attacks, teachable

from rolecall import BudgetReached, Project

PAGE = 4096


@pytest.mark.parametrize("kilobytes", [4, 400])
@pytest.mark.parametrize("name", ["optimize", "extract"])
def test_a_full_disk_stops_the_calls_and_loses_nothing(name, kilobytes, workplace, server, optimize, extract):
    command, folder = {"optimize": optimize, "extract": extract}[name], workplace
    (folder / "out.jsonl").write_text("last week's")
    full = run(folder, *command, prepare=partial(with_room_for, kilobytes * 1024))
    assert (full.status, "Free some disk space" in full.err) == (1, True)
    assert (folder / "out.jsonl").read_text() == "last week's"
    assert run(folder, *command).status == 0
    [(kept,)] = rows(folder / "rolecall-project", "SELECT COUNT(*) FROM calls WHERE NOT cached")
    assert len(server.asked) - kept <= 2


def test_a_full_disk_stops_training_clearly(workplace):
    full = run(workplace, "mile", "train", "labels.jsonl", *SMALL_MILE, prepare=partial(with_room_for, 2**20))
    assert (full.status, "Free some disk space" in full.err) == (1, True)


@pytest.mark.parametrize("made_by", ["format-1", "format-2"])
def test_a_read_only_project_can_be_read_and_says_why_it_cannot_change(made_by, unpack, tmp_path):
    folder = unpack(made_by, tmp_path / "work")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    command = partial(run, folder, prepare=as_ordinary_user)
    assert "Never a reporter" in command("rules", "show").out
    assert "Homs" in command("why", "attack-10", "place").out
    for arguments in (
        ["optimize"],
        ["rules", "lock", "attack", "place"],
        ["extract", "in.jsonl", "--llm=batch:m"],
    ):
        refused = command(*arguments)
        assert (refused.status, "is read-only" in refused.err) == (2, True), refused.err
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_damage_to_any_page_of_the_record_is_named_or_harmless(unpack, cli, tmp_path):
    path = unpack("format-2", tmp_path) / "rolecall-project" / "record.sqlite"
    commands = [("rules", "export"), ("trace", "1", "--json"), ("why", "attack-10", "place")]
    whole, expected, random, named = path.read_bytes(), [cli(*c).out for c in commands], Random(0), 0
    for start in random.sample(range(0, len(whole), PAGE), 15):
        path.write_bytes(whole[:start] + random.randbytes(PAGE) + whole[start + PAGE :])
        for command, right in zip(commands, expected, strict=True):
            outcome = cli(*command)
            named += (is_named := outcome.status == 2 and "the project is damaged" in outcome.err)
            assert is_named or outcome.out == right
    path.write_bytes(whole[: len(whole) // 2])
    assert named
    assert "the project is damaged" in cli("rules", "show").err


@pytest.mark.parametrize("damage", [b"", b"x" * 9000])
def test_a_damaged_checkpoint_costs_no_call(damage, project, server, llm):
    server.model = teachable
    with pytest.raises(BudgetReached):
        project.optimize(attacks(5), llm=llm, mile=False, max_tokens=700)
    [checkpoint] = project.folder.glob("checkpoint-*.sqlite")
    checkpoint.write_bytes(checkpoint.read_bytes()[: len(damage)] + damage)
    assert project.optimize(attacks(5), mile=False).usage.calls == len(server.asked)
    assert project.rules.get("attack", "attacker").validity == "Never a reporter."
    assert len({str(asked.body) for asked in server.asked}) == len(server.asked)


def test_a_new_record_takes_nothing_from_a_lost_ones_checkpoint(tmp_path, server, llm):
    with Project(tmp_path) as project, pytest.raises(BudgetReached):
        project.optimize(attacks(5), llm=llm, mile=False, max_tokens=100)
    (tmp_path / "record.sqlite").unlink()
    with Project(tmp_path) as project:
        report = project.optimize(attacks(5, kind="raid"), llm=llm, mile=False)
    assert {role.type for role in report.roles} == {"raid"}


def test_other_commands_work_during_optimize_and_an_edit_outlasts_it(workplace, server, optimize, extract):
    folder, waiting, released = workplace, threading.Event(), threading.Event()

    def stalls(asked):
        if asked.is_refinement:
            waiting.set()
            released.wait()
        return teachable(asked)

    server.model, running = stalls, Command(folder, *optimize)
    assert waiting.wait(120)
    assert "Another `optimize` is running" in run(folder, *optimize).err
    assert [one.wait().status for one in [Command(folder, *extract) for _ in range(2)]] == [0, 0]
    with Project(folder / "rolecall-project") as page:
        page.review.add([attack(99)], schema=folder / "schema.yaml")
        page.review.edit("attack-20").accept()
        page.rules.edit("attack", "attacker", validity="Mine.")
        released.set()
        assert running.wait().status == 0
        assert "attack/attacker keeps your change" in running.err
        assert page.rules.get("attack", "attacker").validity == "Mine."
        assert page.rules.get("raid", "attacker").validity == "Never a reporter."
        assert page.review.counts()["done"] == 1
    assert (folder / "out.jsonl").read_text().count('"status": "ok"') == 40
