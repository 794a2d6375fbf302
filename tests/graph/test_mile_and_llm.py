"""MILE and the LLM in one project, with a real small backbone."""

import json

import pytest
from scripted import Raw, attack, attacks, careless, values, write_jsonl

import rolecall
from rolecall import InputError, MileSettings, Schema
from rolecall.graph.strategy import Strategy

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
SMALL = {"backbone": BACKBONE, "frozen_layers": 4, "folds": 2, "fewest_steps": 30, "learning_rate": 1e-3}
ABLE = MileSettings(**SMALL)
UNTRAINED = MileSettings(**SMALL | {"fewest_steps": 0, "epochs": 1, "learning_rate": 1e-9, "threshold": 1})
NEW = [attack(number) for number in range(40, 46)]


def sources(result):
    return {a.source for document in result.documents for event in document.events for a in event.arguments}


def test_mile_needs_no_llm_and_is_the_default_once_trained(cli, tmp_path):
    write_jsonl(tmp_path / "labels.jsonl", attacks(24))
    write_jsonl(tmp_path / "new.jsonl", NEW)
    changes = [part for key, value in SMALL.items() for part in ("--set", f"{key}={value}")]
    assert cli("mile", "train", "labels.jsonl", *changes, "--json").json["strategy"]["best"] == "mile"
    summary = cli("extract", "new.jsonl", "--out", "out.jsonl", "--json").json
    assert (summary["using"], summary["usage"]["calls"]) == ("mile", 0)
    assert cli("evaluate", "new.jsonl", "out.jsonl", "--json").json["arg_c"]["f1"] > 80
    assert [step["node"] for step in cli("trace", "--json").json] == [
        "mile_extract",
        "enforce_checks",
        "record_results",
    ]
    assert "30 events" in cli("mile", "add", "new.jsonl").err


def test_auto_keeps_to_mile_when_the_llm_is_worse_except_for_types_it_never_saw(project, server, llm):
    server.model = lambda asked: (
        asked.rules() if asked.is_writer else {role: ["witnesses"] for role in asked.roles}
    )
    strategy = project.optimize(attacks(24), llm=llm, mile=ABLE).mile.strategy
    assert (strategy.best, strategy.scores["llm"].f1) == ("mile", 0)
    assert {"seed_rules", "choose_system"} <= {step.node for step in project.trace()}

    server.asked.clear()
    assert project.optimize(attacks(24), mile=ABLE).usage.calls == 0
    assert (sources(project.extract(NEW, llm=llm)), server.asked) == ({"mile"}, [])
    raid = Schema.model_validate({"types": {"raid": ["attacker"]}})
    mixed = project.extract([attack(50), attack(51, kind="raid")], schema=raid)
    assert (sources(mixed), len(server.asked)) == ({"mile", "llm"}, 1)
    assert (
        "not in MILE's schema"
        in project.extract([attack(51, kind="raid")], schema=raid, using="mile").failed[0].error
    )


def test_auto_takes_the_llm_when_it_is_clearly_better(project, llm):
    assert project.optimize(attacks(24), llm=llm, mile=UNTRAINED).mile.strategy.best == "llm"
    assert rolecall.evaluate(NEW, project.extract(NEW).documents).arg_c.f1 == 100


def test_both_sends_only_uncertain_events_with_miles_findings(project, server, llm):
    project.train_mile(attacks(24), ABLE)
    odd = {
        "id": "odd",
        "text": "Nobody knows if, the quiet stranger shelled peas or walnuts in the kitchen.",
        "events": [{"type": "attack", "trigger": {"text": "shelled"}}],
    }
    result = project.extract([*attacks(24), odd], using="both", llm=llm)
    assert sources(result) == {"mile", "llm"}
    assert 0 < len(server.asked) < 25
    assert ("place", "peas") in values(result.documents[-1])
    assert all("A labelled attack" in asked.prompt for asked in server.asked)
    assert any("Guesses by a model" in asked.prompt for asked in server.asked)

    server.model = lambda asked: Raw("Sorry.") if "walnuts" in asked.text else careless(asked)
    assert project.extract([odd | {"text": odd["text"] + " Yes."}], using="both").failed


def test_a_check_applies_to_mile_only_where_it_validates(project):
    project.rules.edit("attack", "place", checks="needs_number")
    project.train_mile(attacks(24), ABLE)
    assert "place" in dict(values(project.extract(NEW, using="mile").documents[0]))


def test_mile_must_be_trained_first(project):
    with pytest.raises(InputError, match="no trained model"):
        project.extract(NEW, using="mile", schema=Schema.model_validate({"types": {"attack": ["place"]}}))


def test_rules_survive_a_model_that_cannot_be_trained(project, llm, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({}))
    report = project.optimize(attacks(3), llm=llm, mile=MileSettings(backbone=str(tmp_path)))
    assert "MILE was not trained" in report.problems[0]
    assert project.extract(NEW).using == "llm"


def test_optimize_does_not_replace_a_model_trained_on_more_labels(project, llm):
    trained = project.train_mile(attacks(24), UNTRAINED)
    assert project.optimize(attacks(3), llm=llm).mile is None
    assert project.optimize(attacks(24), llm=llm).mile.training == trained.training


@pytest.mark.parametrize(("llm_f1", "best"), [(25, "mile"), (31, "llm")])
def test_apart_the_llm_must_pass_the_top_of_miles_interval(llm_f1, best):
    assert Strategy(types=["attack"], mile_f1=20, mile_f1_high=30).updated(llm_f1=llm_f1).best == best
