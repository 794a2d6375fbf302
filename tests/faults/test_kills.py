"""Commands that are killed or interrupted. `--kills 20 -s` runs the full number, and prints what it saw."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from hashlib import sha256
from random import Random

import pytest
from faults.commands import SMALL_MILE, Command, rows, run
from scripted import attacks, teachable, write_jsonl

from rolecall import Project

IN_FLIGHT = 2
TRAIN = ("mile", "train", "labels.jsonl", *SMALL_MILE)


def outcome(folder):
    """All that a user can get out of the folder, apart from timings."""
    with Project(folder / "rolecall-project") as project:
        history = [version.model_dump(exclude={"created"}) for version in project.rules.history()]
        statuses = {run.status for run in project.runs()}
    files = [*folder.glob("out.jsonl"), *project.folder.glob("mile/**/*.safetensors")]
    return (
        history,
        statuses,
        rows(project.folder, "SELECT name, json_remove(value, '$.basis') FROM settings ORDER BY name"),
        rows(project.folder, "SELECT type, events FROM demonstrations ORDER BY id"),
        rows(project.folder, "SELECT COUNT(*), TOTAL(output_tokens) FROM calls WHERE NOT cached"),
        {str(path.relative_to(folder)): sha256(path.read_bytes()).hexdigest() for path in files},
    )


def take_prompts(server):
    asked, server.asked = server.asked, []
    return Counter(canonical(one.body["messages"]) for one in asked)


def finished_prompts(folder):
    project = folder / "rolecall-project"
    if not project.exists():
        return set()
    # In a copy, so that the rerun meets the files as the kill left them.
    copy = shutil.copytree(project, folder / "copy", ignore=shutil.ignore_patterns("mile"))
    has_cache = rows(copy, "SELECT 1 FROM sqlite_schema WHERE name = 'replies'")
    return {
        canonical(json.loads(messages))
        for [messages] in has_cache and rows(copy, "SELECT messages FROM replies")
    }


def canonical(messages):
    return json.dumps(messages, sort_keys=True)


@pytest.mark.parametrize("name", ["optimize", "extract", "mile train", "optimize with MILE"])
def test_a_killed_command_ends_as_an_unbroken_one(name, workplace, server, optimize, extract, request):
    wanted, with_mile = request.config.getoption("kills"), name == "optimize with MILE"
    if with_mile and wanted == 1:
        pytest.skip("it is slow, so it runs with --kills")
    command = {"extract": extract, "mile train": TRAIN}.get(name, optimize)
    command = [word for word in command if not (with_mile and word == "--no-mile")]
    server.model = lambda asked: time.sleep(0.01) or teachable(asked)
    start = workplace
    if with_mile:  # `optimize` trains again with these settings.
        write_jsonl(start / "few.jsonl", attacks(3))
        assert run(start, "mile", "train", "few.jsonl", *SMALL_MILE).status == 0
    folder = shutil.copytree(start, start.with_name("unbroken"))
    unbroken, started = Command(folder, *command), time.monotonic()
    assert unbroken.wait().status == 0
    seconds, expected, needed = time.monotonic() - started, outcome(folder), take_prompts(server)
    random, kills, attempt = Random(name), 0, 0
    while kills < wanted:
        attempt += 1
        shutil.rmtree(folder)
        folder = shutil.copytree(start, start.with_name(f"killed-{attempt}"))
        moment = random.uniform(0, seconds)
        victim = Command(folder, *command)
        victim.process.join(moment)
        victim.process.kill()
        victim.process.join()
        if victim.process.exitcode == 0:
            seconds = moment
            take_prompts(server)
            continue
        kills, finished, before = kills + 1, finished_prompts(folder), take_prompts(server)
        assert run(folder, *command).status == 0
        after = take_prompts(server)
        assert outcome(folder) == expected
        assert not finished & set(after)
        repeated = (before + after - needed).total()
        assert repeated <= IN_FLIGHT
        print(f"{name} killed at {moment:.2f} s: {len(finished)} calls finished, {repeated} under way")


@pytest.mark.parametrize("name", ["optimize", "extract"])
def test_ctrl_c_waits_for_no_reply_and_says_how_to_go_on(name, workplace, server, optimize, extract):
    command, folder = {"optimize": optimize, "extract": extract}[name], workplace
    stuck, released = threading.Event(), threading.Event()

    def stalls(asked):
        if len(server.asked) > 5:
            stuck.set()
            released.wait()
        return teachable(asked)

    server.model, running = stalls, Command(folder, *command)
    assert stuck.wait(120)
    os.kill(running.process.pid, signal.SIGINT)
    assert running.wait().status == 130
    assert running.err.endswith("Stopped. Run the same command again to go on.\n")
    released.set()
    assert finished_prompts(folder)
    assert run(folder, *command).status == 0


def test_ctrl_c_ends_a_command_whose_model_keeps_the_interpreter_busy():
    script = """
import ctypes, threading
from rolecall.cli.interrupts import stopping_at_once
def keep_the_lock():
    native = ctypes.PyDLL(None)
    native.write(1, b"busy", 4)
    native.sleep(100)
with stopping_at_once(lambda: None):
    (model := threading.Thread(target=keep_the_lock)).start()
    model.join()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        running.stdout.read(4)
        running.send_signal(signal.SIGINT)
        assert running.communicate(timeout=60)[1] == "Stopped. Run the same command again to go on.\n"
