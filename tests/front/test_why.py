import pytest
from scripted import Raw, attack, attacks, careless, teachable

from rolecall import InputError, Llm, MileSettings, Schema

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"]}})


@pytest.fixture
def learned(project, server, llm):
    server.model = teachable
    project.optimize(attacks(5), llm=llm, mile=False)
    project.extract([attack(7)])
    server.asked.clear()
    return project


def test_a_value_is_explained_with_no_llm(learned, server, cli):
    [why] = learned.why("attack-7", "Attacker")
    [value] = why.values
    assert (value.text, value.source, why.llm) == ("raiders", "llm", "vllm:scripted")
    assert value.sentence == attack(7)["text"]
    assert [(c.check, c.before) for c in why.changes] == [("drop_article", ["the raiders"])]
    assert [version.origin for version in why.rules] == ["checks", "refine", "seed"]
    printed = cli("why", "attack-7", "attacker").out
    assert f"Rule v{why.rules[0].version}" in printed
    assert '"witnesses" was given, but is not a label' in printed
    assert cli("why", "attack-7", "attacker", "--json").json[0]["values"][0]["start"] == value.start
    assert server.asked == []


def test_it_shows_the_rule_that_was_used_and_not_the_current_one(learned):
    first = learned.why("attack-7", "attacker")[0].run
    learned.rules.edit("attack", "attacker", validity="Anyone.")
    assert learned.why("attack-7", "attacker")[0].rules[0].rule.validity == "Never a reporter."
    learned.extract([attack(7)])
    assert learned.why("attack-7", "attacker")[0].values[0].text == "witnesses"
    assert learned.why("attack-7", "attacker", run=first)[0].values[0].text == "raiders"


def test_the_test_finds_the_parts_that_matter(learned):
    [why] = learned.why("attack-7", "attacker", test=True)
    assert {test.without: test.values for test in why.tests if test.changed} == {
        "the validity rule": ["witnesses"],
        "any sentence": ["witnesses"],
        "the check drop_article": ["the raiders"],
    }
    assert len(why.tests) == 6
    assert "test_rules" not in [step.node for step in learned.trace()]


def test_the_test_never_asks_an_llm_that_is_no_longer_chosen(learned, server):
    learned.extract([attack(8)], llm=Llm(spec="vllm:other", base_url=server.url))
    server.asked.clear()
    with pytest.raises(InputError, match="used vllm:scripted"):
        learned.why("attack-7", "attacker", test=True)
    assert server.asked == []


@pytest.mark.parametrize(
    ("reply", "reason", "rejected"),
    [
        ({"attacker": [], "place": []}, "gave no value", []),
        ({"attacker": ["Vikings"], "place": []}, "not in the document", ["Vikings"]),
        ({"attacker": ["rebels"], "place": []}, "the check needs_name", ["rebels"]),
        (Raw("Sorry."), "failed", []),
    ],
)
def test_an_empty_role_has_a_reason(reply, reason, rejected, project, server, llm):
    project.rules.edit("attack", "attacker", checks="needs_name")
    server.model = lambda _: reply
    project.extract([attack(0)], schema=SCHEMA, llm=llm)
    [why] = project.why("attack-0", "attacker")
    assert reason in why.empty_because
    assert [alternative.text for alternative in why.alternatives] == rejected
    assert project.why("attack-0", "place")[0].empty_because


def test_miles_probability_and_instances_are_shown(project):
    tiny = MileSettings(backbone="sentence-transformers/all-MiniLM-L6-v2", frozen_layers=4, fewest_steps=30)
    project.train_mile(attacks(8), tiny)
    project.extract([attack(9)])
    [why] = project.why("attack-9", "place", test=True)
    assert (why.mile, why.llm, why.tests) == (True, None, [])
    assert why.values[0].mile_probability > 0
    assert why.instances[0].document_id.startswith("attack-")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["d404", "place"], "'d404'"),
        (["attack-7", "weapon"], "The roles are attacker, place"),
        (["attack-7", "place", "--event", 3], "no event 3"),
        (["attack-7", "place", "--run", 1], "Run 1"),
        (["attack-7", "place", "--run", 99], "no run 99"),
    ],
)
def test_what_is_not_in_the_record_is_bad_input(arguments, message, learned, cli):
    outcome = cli("why", *arguments)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_an_llms_confidence_is_how_often_it_was_right_on_held_out_labels(project, server, llm):
    def bad_at_attackers(asked):
        return careless(asked) | ({} if asked.is_writer else {"attacker": ["witnesses"]})

    server.model = bad_at_attackers
    project.optimize(attacks(20) + attacks(20, kind="raid"), llm=llm, mile=False)
    found = {a.role: a.confidence for a in project.extract([attack(30)]).documents[0].events[0].arguments}
    assert found["attacker"] < 0.4 < 0.6 < found["place"]
    assert project.why("attack-30", "place")[0].calibrated == ["llm"]
    other = project.extract([attack(30)], llm=Llm(spec="vllm:other", base_url=server.url))
    assert [a.confidence for a in other.documents[0].events[0].arguments] == [None, None]


def test_the_trace_is_a_tree_with_prompts_on_request(learned, cli):
    tree = cli("trace", 1).out
    assert all(part in tree for part in ("round 1", "refine_rules", "tool try_draft", "tokens"))
    assert "You write guidelines" not in tree
    assert "You write guidelines" in cli("trace", 1, "--prompts").out
    assert [run["kind"] for run in cli("trace", "--runs", "--json").json] == ["extract", "optimize"]
    assert "refine_rules -.-> infer" in cli("trace", "--mermaid", "optimize").out
