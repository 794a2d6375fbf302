import signal
import subprocess
import sys
import threading

import pytest
import yaml
from scripted import attacks, careless, teachable, write_jsonl

from rolecall import EXAMPLE


@pytest.fixture
def learned(cli, server, tmp_path):
    server.model = teachable
    labels = write_jsonl(tmp_path / "labels.jsonl", attacks(5))
    return cli("optimize", "--no-mile", labels, "--llm", "vllm:m", "--base-url", server.url)


def test_help_loads_no_heavy_library():
    script = "import sys, rolecall.cli; print([m for m in ('numpy', 'pydantic') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_optimize_prints_rules_scores_and_a_change(learned):
    assert learned.status == 0
    assert ["attack", "attacker", "5", "0.0", "100.0"] in [line.split() for line in learned.out.splitlines()]
    assert "+ validity   Never a reporter." in learned.out
    assert "round 1: F1" in learned.err


def test_the_bundled_example(cli, server):
    server.model = lambda asked: asked.rules() if asked.is_writer else {role: [] for role in asked.roles}
    report = cli("optimize", "--no-mile", "--llm", "vllm:m", "--base-url", server.url, "--json").json
    assert ({role["type"] for role in report["roles"]}, report["on_examples"]["events"]) == (
        {"rescue", "theft"},
        10,
    )
    assert (
        cli("extract", EXAMPLE / "reports.jsonl", "--with", "llm", "--out", "o.jsonl", "--json").json[
            "documents"
        ]
        == 6
    )


def test_trace_lists_the_latest_run_or_a_named_one(learned, cli):
    cli("extract", "labels.jsonl", "--with", "llm")
    assert [step["node"] for step in cli("trace", "--json").json] == [
        "infer",
        "enforce_checks",
        "record_results",
    ]
    first = cli("trace", 1, "--json").json[0]
    assert (first["node"], first["usage"]["calls"]) == ("seed_rules", 1)
    assert "select_best" in cli("trace", 1).out


def test_rules_travel_to_another_project(learned, cli):
    exported = cli("rules", "export").out
    assert list(yaml.safe_load(exported)["attack"]["attacker"]) == ["semantics", "validity", "span", "checks"]
    cli("rules", "export", "--out", "rules.yaml")
    assert "changed: 0" in cli("rules", "import", "rules.yaml").err
    assert "changed: 2" in cli("rules", "import", "rules.yaml", "--project", "other").err
    assert cli("rules", "export", "--project", "other").out == exported


def test_edit_lock_diff_show_and_search(learned, cli, monkeypatch):
    assert "+    validity: Never a reporter." in cli("rules", "diff", "attack", "attacker").out
    cli("rules", "export", "--out", "old.yaml")
    cli("rules", "edit", "Attack", "Place", "--span", "[bold]A town[/bold] :fire:")
    assert "-    span: A phrase." in cli("rules", "diff", "attack", "place").out
    assert "[bold]A town[/bold] :fire:" in cli("rules", "show").out
    assert cli("rules", "search", "town", "--json").json[0]["role"] == "place"

    cli("rules", "lock", "attack", "place")
    for change in (("import", "old.yaml"), ("edit", "attack", "place", "--span", "Other.")):
        refused = cli("rules", *change)
        assert (refused.status, "is locked" in refused.err) == (2, True)
    cli("rules", "lock", "attack", "--unlock")
    monkeypatch.setenv("VISUAL", "sed -i s/town/city/")
    cli("rules", "edit", "attack", "place")
    assert "A city" in cli("rules", "show", "attack", "place", "--history", "--json").json[-1]["rule"]["span"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("optimize bad.jsonl", "bad.jsonl:2: not valid JSON"),
        ("optimize missing.jsonl", "missing.jsonl: No such file"),
        ("optimize empty.jsonl", "empty.jsonl: the file is empty"),
        ("optimize plain.jsonl", "plain.jsonl:1: no event has a labelled argument"),
        ("optimize good.jsonl --llm gpt4", "'gpt4' is not an LLM"),
        ("optimize good.jsonl --llm compatible:m", "needs a base URL"),
        ("optimize good.jsonl --iterations -1", "iterations"),
        ("extract good.jsonl", "Run `optimize` first, or give --schema"),
        ("extract plain.jsonl", "no event types to look for"),
        ("extract good.jsonl --out out.pdf", "must end in one of .jsonl"),
        ("evaluate good.jsonl bad.jsonl", "bad.jsonl:2"),
        ("convert bad.jsonl", "bad.jsonl:2"),
        ("trace", "no project here"),
    ],
)
def test_bad_input_exits_2_and_creates_nothing(command, message, cli, tmp_path):
    write_jsonl(tmp_path / "good.jsonl", attacks(2))
    (tmp_path / "plain.jsonl").write_text('{"text": "Calm."}')
    (tmp_path / "bad.jsonl").write_text('{"text": "Calm."}\n{"text": ')
    (tmp_path / "empty.jsonl").touch()
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (tmp_path / "rolecall-project").exists()


def test_ctrl_c_stops_at_once_and_a_second_optimize_is_turned_away(cli, server, tmp_path):
    asking, release = threading.Event(), threading.Event()
    server.model = lambda asked: (asking.set(), release.wait(60), careless(asked))[-1]
    options = [
        "optimize",
        "--no-mile",
        write_jsonl(tmp_path / "l.jsonl", attacks(3)),
        "--llm",
        "vllm:m",
        "--base-url",
        server.url,
    ]
    running = subprocess.Popen(
        [sys.executable, "-m", "rolecall", *options], stderr=subprocess.PIPE, text=True
    )
    assert asking.wait(60)
    assert "Another `optimize` is running" in cli(*options).err
    running.send_signal(signal.SIGINT)
    assert "Run the same command again" in running.communicate(timeout=30)[1]
    release.set()
    assert cli(*options, "--json").json["run"] == 1
