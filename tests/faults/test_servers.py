"""A server that fails, and answers that must not be used again."""

import itertools
import json
import threading
import time
from collections import Counter
from random import Random

import pytest
from scripted import Raw, Wire, attack, attacks, careless, completion, teachable, values

from rolecall import BudgetReached, OptimizeSettings, Project, RolecallError, Schema

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"]}})
WHOLE = json.dumps(completion({"attacker": ["witnesses"], "place": []})).encode()
TIMEOUT = 0.5

IN_TRANSIT = {
    "429": lambda: Raw("slow down", status=429),
    "503": lambda: Raw("overloaded", status=503),
    "hang": lambda: time.sleep(4 * TIMEOUT) or Wire(),
    "endless": lambda: Wire(time.sleep(0.05) or b"\n" for _ in itertools.count()),
    "cut connection": lambda: Wire([WHOLE[:150]], len(WHOLE)),
    "cut body": lambda: Wire([WHOLE[:150]]),
    "no body": Wire,
    "no choice": lambda: Wire([b'{"choices": []}']),
}
IN_CONTENT = {
    "token limit": lambda: Raw('{"attacker": ["witnesses"], "pla', "length"),
    "empty": Raw,
    "null": lambda: Raw(None),
    "half a character": lambda: Raw('{"attacker": ["\\ud83d"], "place": ["\ud83d"]}'),
}


@pytest.fixture
def impatient(llm, monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    return llm.model_copy(update={"timeout": TIMEOUT, "concurrency": 16})


def failing(model, faults):
    """Fails 30% of calls. Which ones depends on the request and its attempt, not on the threads."""
    attempts, lock = Counter(), threading.Lock()

    def answer(asked):
        with lock:
            attempts[name := json.dumps(asked.body)] += 1
            random = Random(f"{name} {attempts[name]}")
        return random.choice(list(faults.values()))() if random.random() < 0.3 else model(asked)

    return answer


def is_right(document):
    _, _, _, _, attacker, _, place, *_ = document.text.replace(",", "").split()
    return values(document) == [("attacker", f"the {attacker}"), ("place", place)]


def test_with_30_percent_of_calls_failing_every_document_is_right_or_failed(project, server, impatient):
    server.model = failing(careless, IN_TRANSIT | IN_CONTENT)
    result = project.extract(attacks(200), schema=SCHEMA, llm=impatient)
    print(f"{len(server.asked)} requests, {len(result.failed)} of {result.total} documents failed")
    assert all(is_right(d) if d.status == "ok" else d.error and not values(d) for d in result)
    assert len(result.failed) <= 6
    server.model = careless
    assert all(map(is_right, project.extract(attacks(200), schema=SCHEMA)))


@pytest.mark.parametrize("fault", (IN_TRANSIT | IN_CONTENT))
def test_a_fault_that_lasts_fails_its_document_alone(fault, project, server, impatient, monkeypatch):
    monkeypatch.setattr("rolecall.agents.llm.remote.RETRIES", 1 if fault not in ("hang", "endless") else 0)
    server.model = lambda asked: (
        (IN_TRANSIT | IN_CONTENT)[fault]() if "Homs" in asked.text else careless(asked)
    )
    patient = impatient if fault in ("hang", "endless") else impatient.model_copy(update={"timeout": None})
    assert "attack-0" in project.extract(attacks(2), schema=SCHEMA, llm=patient).errors
    assert sum("Homs" in asked.text for asked in server.asked) >= (1 if patient is impatient else 2)
    server.model = careless
    assert all(
        map(
            is_right,
            project.extract(attacks(2), schema=SCHEMA, llm=patient.model_copy(update={"timeout": None})),
        )
    )


def test_a_failing_server_does_not_change_the_rules_that_are_learned(project, server, impatient, tmp_path):
    server.model = teachable
    with Project(tmp_path / "calm") as calm:
        calm.optimize(attacks(8), llm=impatient.model_copy(update={"timeout": None}), mile=False)
        expected = [version.rule for version in calm.rules.history()]
    server.model = failing(teachable, IN_TRANSIT)
    for _ in range(5):
        try:
            project.optimize(attacks(8), llm=impatient, mile=False)
            break
        except RolecallError as error:
            assert "Run the command again" in str(error)
    assert [version.rule for version in project.rules.history()] == expected


def relabelled():
    labels = attacks(5)
    labels[0]["events"][0]["arguments"][0]["text"] = "the rebels"
    return labels


CHANGES = {
    "rule": lambda project, llm: project.rules.edit("attack", "place", span="Mine.") and {},
    "another type's rule": lambda project, llm: project.rules.edit("raid", "place", span="Where.") and {},
    "schema": lambda _, llm: {"schema": Schema(types={"attack": {"roles": {"place": "A town."}}})},
    "label": lambda _, llm: {"labels": relabelled()},
    "text": lambda _, llm: {"labels": [*attacks(4), attack(14) | {"id": "attack-4"}]},
    "model": lambda _, llm: {"llm": llm.model_copy(update={"spec": "vllm:other"})},
    "writer": lambda _, llm: {"writer_llm": llm.model_copy(update={"spec": "vllm:other"})},
    "window": lambda _, llm: {"llm": llm.model_copy(update={"window": 4})},
    "context": lambda _, llm: {"llm": llm.model_copy(update={"context": 1400})},
    "setting": lambda _, llm: {"settings": OptimizeSettings(levels=2)},
}


@pytest.mark.parametrize("change", CHANGES)
def test_optimize_after_a_stop_and_a_change_is_as_if_begun_afresh(change, project, server, llm, tmp_path):
    server.model, job = teachable, {"labels": attacks(5), "llm": llm, "mile": False}
    with pytest.raises(BudgetReached):
        project.optimize(**job | {"llm": llm.model_copy(update={"concurrency": 1})}, max_tokens=700)

    def exchanges(of):
        run = of.optimize(**job | CHANGES[change](of, llm)).run
        calls = (call for step in of.trace(run, prompts=True) for call in step.calls)
        return sorted(call.model_dump_json() for call in calls), [
            version.rule for version in of.rules.history()
        ]

    with Project(tmp_path / "afresh") as afresh:
        assert exchanges(project) == exchanges(afresh)
    assert [run.status for run in project.runs()] == ["done", "stopped"]


def test_going_back_to_earlier_labels_shows_those_to_the_model_again(project, server, llm):
    for labels in (attacks(3), [attack(7), attack(8)], attacks(3)):
        project.optimize(labels, llm=llm, mile=False)
    project.extract([attack(5)])
    assert ("On day 2" in server.asked[-1].prompt, "On day 7" in server.asked[-1].prompt) == (True, False)


@pytest.mark.parametrize("change", [{"spec": "vllm:other"}, {"spec": "llamacpp:scripted"}, {"window": 3}, {}])
def test_a_cached_reply_serves_only_the_same_model_and_prompt(change, project, server, llm):
    server.model = lambda _: {"attacker": ["rebels"], "place": []}
    project.extract([attack(0)], schema=SCHEMA, llm=llm)
    other = llm.model_copy(update=change | {"timeout": 99, "concurrency": 3})
    project.extract([attack(0) | {"id": "renamed"}], schema=SCHEMA, llm=other)
    assert len(server.asked) == (2 if change else 1)
