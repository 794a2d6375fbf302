import io
import json
from importlib import import_module
from pathlib import Path

import pytest
from scripted import attack, attacks, call, teachable, write_jsonl

from rolecall import InputError, Llm

CHANGE = call("propose_rule", about=["place"], level="span", sentence="Only the town.")


@pytest.fixture
def ask(project, server, llm):
    """Asks a question that the model answers with this call."""
    server.model = teachable
    project.optimize(attacks(5), llm=llm, mile=False)
    project.extract([attack(number) for number in range(10, 15)])
    with project.chat() as conversation:

        def asking(tool, *about):
            server.model = lambda _: call(tool, about=about)
            return conversation.ask(f"About {about} with {tool}?")

        yield asking


def test_answers_come_from_the_record_and_cite_it(ask, project):
    [rule] = project.rules.current("attack", "place")
    why = ask("explain_why", "homs")
    assert (why.documents, why.versions) == (["attack-10"], [rule.version])
    assert attack(10)["text"] in why.text
    assert ask("explain_why", "attack-10?", "the Place role").text == why.text
    assert (
        ask("list_results", "attack-11").text
        == 'attack-11, event 0 (attack): attacker "militia"; place "Kabul"'
    )
    assert "+  validity   Never a reporter." in ask("round_changes", "round 1").text
    assert "No rule changed" in ask("round_changes", "2").text
    assert "attack/place: 100.0 on 5 labels" in ask("role_scores").text
    assert ask("show_rules", "places").versions == [rule.version]
    assert "Run 2, extract with vllm:scripted, done. 5 LLM calls" in ask("run_costs").text


@pytest.mark.parametrize(
    "lookup",
    [
        ("explain_why", "Lisbon"),
        ("explain_why", "witnesses"),
        ("explain_why", "place", "attack-99"),
        ("explain_why", "place in attack-99"),
        ("explain_why", "Homs", "attack-11"),
        ("explain_why", "weapon", "attack-11"),
        ("list_results", "'; DROP TABLE results; --"),
        ("round_changes", "9"),
        ("show_rules", "weapon"),
        ("off_topic",),
    ],
)
def test_what_the_record_lacks_is_not_answered(lookup, ask):
    answer = ask(*lookup)
    assert (answer.found, answer.documents, answer.versions) == (False, [], [])


def test_words_that_were_not_extracted_are_still_located(ask):
    answer = ask("list_results", "witnesses", "attack-11")
    assert answer.text.startswith('"witnesses" stands in the text of attack-11, but is no such value')


def test_a_name_from_an_earlier_question_yields_to_a_new_one(ask, project, server):
    with project.chat() as conversation:
        server.model = lambda _: call("explain_why", about=["Homs", "attack-10"])
        assert 'place is "Homs"' in conversation.ask("Why Homs?").text
        assert 'attacker is "rebels"' in conversation.ask("And the attacker?").text
        assert 'place is "Kabul"' in conversation.ask("And the place in attack-11?").text


def test_the_model_sees_earlier_questions_but_no_document(ask, server):
    ask("explain_why", "Homs")
    ask("run_costs")
    sent = json.dumps(server.asked[-1].body["messages"])
    assert "Homs" in sent
    assert "shelled" not in sent


@pytest.mark.parametrize(
    ("typed", "span"), [("yes\n", "Only the town."), ("no\n", "A phrase."), ("", "A phrase.")]
)
def test_a_rule_changes_only_after_a_yes(typed, span, ask, project, server, cli, monkeypatch):
    server.model = lambda _: CHANGE
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert "+ Only the town." in cli("chat", "Change it.").out
    assert project.rules.get("attack", "place").span == span


def test_a_proposal_lapses(ask, project, server):
    with project.chat() as conversation:
        server.model = lambda _: CHANGE
        conversation.ask("Change it.")
        project.rules.edit("attack", "place", span="Mine.")
        with pytest.raises(InputError, match="has changed"):
            conversation.confirm()
        conversation.ask("Change it now.")
        server.model = lambda _: call("run_costs")
        conversation.ask("What did it cost?")
        with pytest.raises(InputError, match="no change"):
            conversation.confirm()
    assert project.rules.get("attack", "place").span == "Mine."


def test_an_llm_named_for_chat_is_not_remembered(ask, project, server):
    server.model = lambda _: call("run_costs")
    with project.chat(Llm(spec="vllm:other", base_url=server.url)) as conversation:
        conversation.ask("What did it cost?")
    assert (server.asked[-1].body["model"], project.llm.spec) == ("other", "vllm:scripted")


def test_the_graphs_for_langgraph_dev_run(ask, project, server, tmp_path):
    server.model = teachable
    served = json.loads((Path(__file__).parents[2] / "langgraph.json").read_text())["graphs"]
    labels = write_jsonl(tmp_path / "labels.jsonl", attacks(3, kind="raid"))
    for name, node in (("optimize", "refine_rules"), ("extract", "infer")):
        module, _, attribute = served[name].partition(":")
        graph = getattr(import_module(module), attribute)
        done = graph.invoke({"project": str(project.folder), "file": str(labels), "using": "llm"})
        assert node in [step["node"] for step in done["steps"]]
        assert f"{name}:{node}" in graph.get_graph(xray=True).nodes
