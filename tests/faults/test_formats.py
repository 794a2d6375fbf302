"""Every format's project opens whole. The fixtures are never made again."""

import json

import pytest
from faults.commands import rows
from scripted import attacks, teachable, values

from rolecall import Llm
from rolecall.memory.record import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def seen(request, unpack, tmp_path):
    """What the version that made the project read from it."""
    return json.loads((unpack(f"format-{request.param}", tmp_path) / "seen.json").read_text())


def test_rules_history_and_trace_are_whole(seen, project, cli):
    for version, then in zip(project.rules.history(), seen["history"], strict=True):
        assert version.model_dump(mode="json", include=set(then)) == then
    place = project.rules.get("attack", "place")
    assert (place.span, place.locked) == ("Only the town.", True)
    assert project.rules.search("which town")[0].role == "place"
    steps = project.trace(1, prompts=True)
    assert [[step.node, step.summary, step.usage.calls] for step in steps] == seen["steps"]
    assert sum(bool(call.reply) for step in steps for call in step.calls) >= sum(n for *_, n in seen["steps"])
    assert project.review.scores(1)[-1].f1 == 100
    assert [cli("trace", run.id).status for run in project.runs()] == [0, 0, 0]


def test_results_and_their_reasons_are_whole(seen, project, cli, tmp_path):
    then = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [values(document) for document in project.review.results()] == [
        [(argument["role"], argument["text"]) for argument in document["events"][0]["arguments"]]
        for document in then
    ]
    why = cli("why", "attack-10", "attacker").out
    assert all(words in why for words in ("the rebels", "Never a reporter.", "On day 10"))


def test_a_run_that_was_stopped_can_be_finished(seen, project, server, llm):
    server.model = teachable
    assert not project.optimize(attacks(3, kind="raid"), llm=llm, mile=False).problems
    assert project.rules.get("raid", "attacker").validity == "Never a reporter."


def test_calls_that_format_1_cached_are_not_paid_for_again(unpack, project, tmp_path):
    """This holds while the extractor's prompt is unchanged. The cap lets no call start."""
    unpack("format-1", tmp_path)
    [[stored]] = rows(project.folder, "SELECT value FROM settings WHERE name = 'llm'")
    result = project.extract(tmp_path / "in.jsonl", llm=Llm.model_validate_json(stored), max_tokens=0)
    assert (result.failed, result.usage.calls, result.usage.cache_hits) == ([], 0, 4)


def test_a_newer_format_is_refused_untouched(unpack, project, cli, tmp_path):
    unpack("format-1", tmp_path)
    rows(project.folder, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = {path: path.is_file() and path.read_bytes() for path in project.folder.rglob("*")}
    for command in (["rules", "show"], ["optimize"], ["extract", "in.jsonl"], ["mile", "train", "out.jsonl"]):
        refused = cli(*command)
        assert (refused.status, "Upgrade Rolecall" in refused.err) == (2, True)
    assert before == {path: path.is_file() and path.read_bytes() for path in project.folder.rglob("*")}
