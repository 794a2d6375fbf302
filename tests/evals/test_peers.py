"""`bench peers` and `bench concurrency`, against the scripted server."""

import json
import re
import shutil
import time
from importlib.util import find_spec

import httpx2
import pytest
from scripted import Raw, attack, attacks, careless, line_by_line, write_jsonl

from rolecall import Llm, MileSettings
from rolecall.evals.peers.relay import Stage
from rolecall.evals.peers.serving import served

needs_peers = pytest.mark.skipif(
    not (find_spec("dspy") and find_spec("langextract")), reason="the peers extra is not installed"
)
HINT = "Drop the article."


def anyone(asked):
    """Answers each system in its own format. DSPy keeps the article unless it is shown labels or told."""
    opening, shelled = asked.body["messages"][0]["content"], r"the (\w+) \*\*shelled\*\* (\w+)"
    if "responds in JSON" in opening:
        attacker, place = re.findall(shelled, asked.prompt)[-1]
        return {"extractions": [{"attacker": attacker}, {"place": place}, {"place": "Atlantis"}]}
    if "`trigger` (str)" in opening:
        attacker, place = re.search(shelled, asked.prompt).groups()
        knows = HINT in opening or len(asked.body["messages"]) > 2
        return {"attacker": [attacker if knows else f"the {attacker}"], "place": [place]}
    if "but the answer is" in json.dumps(asked.body):
        return reflection(asked)
    return careless(asked)


def reflection(asked):
    return {"new_instruction": HINT} if "new_instruction" in asked.prompt else Raw(f"```\n{HINT}\n```")


@pytest.fixture
def bench(cli, server, tmp_path):
    server.model = anyone
    write_jsonl(tmp_path / "slice_train.textee.jsonl", attacks(3) + attacks(3, kind="raid"))
    test = [attack(number, kind=kind) for number in range(4, 9) for kind in ("attack", "raid")]
    write_jsonl(tmp_path / "slice_test.jsonlines", test)
    command = ["bench", "peers", "--data", tmp_path, "--base-url", server.url, "--json"]
    return lambda systems, *more, llm="local": cli(*command, "--llm", llm, "--systems", systems, *more)


def rows(outcome):
    assert outcome.status == 0, outcome.err
    return {(row["system"], row["types"]): row for row in outcome.json}


def test_slow_systems_get_fewer_types_with_ours_beside_them_and_a_second_run_makes_no_call(bench, server):
    found = rows(bench("rolecall,paper", "--limit", 6, "--slow-types", 1))
    assert {key: (row["events"], row["f1"], row["output_tokens"]) for key, row in found.items()} == {
        ("rolecall", 2): (6, 100, 60),
        ("rolecall", 1): (3, 100, 30),
        ("paper", 1): (3, 50, 30),
    }
    assert found["paper", 1]["against_rolecall"]["difference"] == -50
    counted = sum(r["prompt_tokens"] + r["output_tokens"] + r["optimizer_tokens"] for r in found.values())
    assert counted == 110 * len(server.asked)
    server.asked.clear()
    assert (rows(bench("rolecall,paper", "--limit", 6, "--slow-types", 1)), server.asked) == (found, [])

    larger = rows(bench("rolecall", "--limit", 8))["rolecall", 2]
    assert (larger["output_tokens"], larger["optimizer_tokens"]) == (
        80,
        found["rolecall", 2]["optimizer_tokens"],
    )


def test_the_relay_counts_every_request_of_an_answer_in_lines(bench, server):
    server.model, server.owner = line_by_line(careless), "llamacpp"
    row = rows(bench("rolecall", "--limit", 4))["rolecall", 2]
    assert (row["f1"], row["prompt_tokens"], row["output_tokens"]) == (100, 800, 80)


def test_auto_adds_the_trained_model_and_needs_no_call_if_it_wins(bench, server, tmp_path, monkeypatch):
    small = MileSettings(backbone="sentence-transformers/all-MiniLM-L6-v2", folds=2, fewest_steps=0, epochs=1)
    monkeypatch.setattr("rolecall.learning.settings_after_optimize", lambda *_: small)
    write_jsonl(tmp_path / "slice_train.textee.jsonl", [attack(number) for number in range(10, 30)])
    server.model = lambda asked: asked.rules() if asked.is_writer else {role: [] for role in asked.roles}
    found = rows(bench("rolecall-auto,rolecall"))
    auto, llm_only = found["rolecall-auto", 1], found["rolecall", 1]
    assert (auto["prompt_tokens"], llm_only["prompt_tokens"], auto["failed"]) == (0, 500, 0)
    assert auto["optimizer_tokens"] > llm_only["optimizer_tokens"] > 0


@needs_peers
def test_the_peers_get_the_labels_the_trigger_and_our_grounding(bench, server):
    found = rows(bench("langextract,dspy"))
    for row in found.values():
        assert (row["f1"], row["failed"], row["prompt_tokens"], row["optimizer_tokens"]) == (100, 0, 1000, 0)
    for asked in server.asked:
        sent = json.dumps(asked.body["messages"])
        assert all(f"On day {number}," in sent for number in range(3))
        assert len(set(re.findall(r"day ([4-8])", sent))) == 1
        assert (asked.body["response_format"]["type"], asked.body["temperature"]) == ("json_schema", 0)
        assert (asked.body["max_tokens"], asked.body["model"]) == (400, Llm().model)


@needs_peers
def test_the_peers_are_shown_a_labelled_event_with_no_argument(bench, server, tmp_path):
    bare = attack(9)
    bare["events"][0]["arguments"] = []
    write_jsonl(tmp_path / "slice_train.textee.jsonl", [*attacks(3), bare])
    assert [row["f1"] for row in rows(bench("langextract,dspy")).values()] == [100, 100]
    assert all("On day 9," in json.dumps(asked.body) for asked in server.asked)


@needs_peers
def test_gepa_learns_from_our_feedback_and_never_sees_a_test_event(bench, server):
    row = rows(bench("gepa", "--types", 1))["gepa", 1]
    learning = server.asked[: row["optimizer_tokens"] // 110]
    assert (row["f1"], row["output_tokens"]) == (100, 50)
    assert learning and not any(re.search("day [4-8]", json.dumps(asked.body)) for asked in learning)


@needs_peers
@pytest.mark.parametrize("system", ["langextract", "dspy"])
def test_an_unusable_reply_fails_its_event_and_an_outage_stops_the_run(bench, server, system):
    def flawed(asked):
        if "day 7" in asked.prompt and outage:
            return Raw("Who are you?", status=401)
        return Raw("I cannot say.") if "day 5" in asked.prompt else anyone(asked)

    server.model, outage = flawed, True
    stopped = bench(system)
    assert (stopped.status, "Who are you?" in stopped.err) == (1, True)
    outage = False
    server.asked.clear()
    row = rows(bench(system))[system, 2]
    assert (row["failed"], row["f1"], row["output_tokens"]) == (2, 88.89, 100)
    assert len(server.asked) == 2


def test_a_stopped_stage_keeps_its_time_and_replays_each_call_once(tmp_path):
    def slowly():
        time.sleep(0.05)
        return 200, json.dumps({"usage": {"prompt_tokens": 7}})

    Stage(tmp_path, print).answer({"a": 1}, slowly)
    resumed = Stage(tmp_path, print)
    assert resumed.clock >= 0.05
    assert [resumed.answer({"a": 1}, lambda: (200, "{}"))[1] == "{}" for _ in range(2)] == [False, True]
    assert [call.prompt_tokens for call in resumed.calls] == [7, 0]


def test_bad_choices_are_refused_before_any_call(bench, cli, server, tmp_path):
    assert "choose from" in bench("rolecall,spacy").err
    batch = cli("bench", "peers", "--data", tmp_path, "--llm", "batch:m", "--systems", "rolecall")
    assert (batch.status, server.asked) == (2, [])


@pytest.mark.skipif(
    not (find_spec("gguf") and shutil.which("llama-server")), reason="needs llama.cpp and gguf"
)
def test_the_converted_model_answers_behind_llama_server_which_then_stops():
    question = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}
    with served(Llm(spec="local:HuggingFaceTB/SmolLM2-135M-Instruct")) as llm:
        url = f"{llm.address}/chat/completions"
        reply = httpx2.post(url, json=question | {"max_tokens": 8}, timeout=120, trust_env=False).json()
    assert "Paris" in reply["choices"][0]["message"]["content"]
    with pytest.raises(httpx2.ConnectError):
        httpx2.post(url, trust_env=False)


def test_the_concurrency_benchmark_makes_one_call_an_event(cli):
    result = cli("bench", "concurrency", "--events", 40, "--concurrency", 8, "--delay", 0.01, "--json").json
    assert (result["events"], result["calls"], result["ideal_seconds"]) == (40, 40, 0.05)
