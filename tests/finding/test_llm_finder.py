"""Finding events with an LLM, from a schema alone."""

import json
from itertools import pairwise

import llguidance
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Raw, attack, values

from rolecall import InputError, Llm, Schema
from rolecall.agents.llm.grammar import lark_grammar
from rolecall.agents.llm.messages import Reply
from rolecall.core.text import passages, words

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"], "crash": ["casualties"]}})
CALM = "The river runs slowly past the old mill and under the bridge. "


def events(document):
    return [(event.type, event.trigger and event.trigger.start) for event in document.events]


def test_plain_files_give_none_one_and_two_events(cli, server, tmp_path):
    (tmp_path / "reports").mkdir()
    for number, text in enumerate([CALM, "A bus crashed.", "A van crashed. Later, the navy shelled Aden."]):
        (tmp_path / "reports" / f"{number}.txt").write_text(text)
    (tmp_path / "schema.yaml").write_text(SCHEMA.model_dump_json(exclude_defaults=True))
    done = cli("extract", "reports", "--schema", "schema.yaml", "--llm", "vllm:m", "--base-url", server.url)
    results = [json.loads(line) for line in done.out.splitlines()]
    assert [[e["type"] for e in r["events"]] for r in results] == [[], ["crash"], ["crash", "attack"]]
    assert [a["text"] for a in results[2]["events"][1]["arguments"]] == ["navy", "Aden"]
    assert [step["node"] for step in cli("trace", "--json").json][:2] == ["find_events", "infer"]


@pytest.mark.parametrize("before", range(7))
def test_an_event_at_the_edge_of_a_window_is_found_once_and_reaches_the_name_before_it(
    project, server, before
):
    text = CALM * before + "The fleet was led by Captain Orlov. He shelled Aden. " + CALM * 4
    narrow = Llm(spec="vllm:m", base_url=server.url, window=12)
    [result] = project.extract([{"text": text}], schema=SCHEMA, llm=narrow).documents
    assert events(result) == [("attack", text.index("shelled"))]
    assert values(result) == [("attacker", "Captain Orlov"), ("place", "Aden")]


def test_an_event_in_the_last_of_twenty_pages_has_all_its_25_roles(project, llm):
    roles = [f"role{letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    text = "\n\n".join([CALM * 8] * 100) + "\n\nA bus crashed with " + " ".join(f"{r}-value" for r in roles)
    [result] = project.extract([{"text": text}], schema=Schema(types={"crash": roles}), llm=llm).documents
    assert events(result) == [("crash", text.index("crashed"))]
    assert values(result) == [(role, f"{role}-value") for role in roles]


def test_two_crashes_stay_apart_and_only_the_second_has_the_count(project, llm):
    text = "A bus crashed. At noon a van crashed, killing three people. A tram crashed and a cart crashed."
    [result] = project.extract([{"id": "d", "text": text}], schema=SCHEMA, llm=llm).documents
    assert [text[: event.trigger.start].split()[-1] for event in result.events] == [
        "bus",
        "van",
        "tram",
        "cart",
    ]
    assert [[a.text for a in event.arguments] for event in result.events] == [[], ["three people"], [], []]
    assert len(project.why("d", "casualties", event=0)) == 1


def test_a_type_without_a_trigger_is_one_event_however_long_the_text(project, server):
    schema = Schema.model_validate({"types": {"flood": {"roles": ["place"], "trigger": False}}})
    text = "Rain flooded Goma. " + CALM * 100 + "It flooded Goma again, and flooded Gao."
    small = Llm(spec="vllm:m", base_url=server.url, context=2000)
    flood, calm = project.extract([{"text": text}, {"text": CALM}], schema=schema, llm=small).documents
    assert (events(flood), calm.events) == ([("flood", None)], [])
    assert [(a.text, a.start) for a in flood.events[0].arguments] == [("Goma", 13), ("Gao", len(text) - 4)]


@pytest.mark.parametrize(
    "reply",
    [
        Raw("Sorry."),
        {"error": "no"},
        {"events": "none"},
        {"events": [{"sentence": "1", "trigger": "exploded", "type": "crash"}]},
        {"events": [{"sentence": "1", "trigger": "bus", "type": "wedding"}]},
    ],
)
def test_a_bad_reply_fails_its_document_and_never_reads_as_no_event(project, server, llm, reply):
    sound = server.model
    server.model = lambda asked: reply if "bus" in asked.prompt else sound(asked)
    inputs = [{"text": CALM * 40 + "A bus crashed."}, {"text": attack(1)["text"]}]
    bad, good = project.extract(inputs, schema=SCHEMA, llm=llm).documents
    assert (bad.status, bad.events, good.status, len(good.events)) == ("failed", None, "ok", 1)
    server.model = sound
    again = project.extract(inputs, schema=SCHEMA)
    assert (again.reused, again.errors, again.events) == (1, {}, 2)


def test_raw_text_needs_types_to_look_for(project):
    with pytest.raises(InputError, match="no event types to look for"):
        project.extract([{"text": CALM}])
    assert not project.exists


def test_the_local_llm_classifies_each_sentence_once_under_a_grammar(project, monkeypatch):
    tokenizer, asked = llguidance.LLTokenizer("byte"), []

    def allows(request, answer):
        matcher = llguidance.LLMatcher(tokenizer, lark_grammar(request), log_level=0)
        return matcher.consume_tokens(tokenizer.tokenize_str(json.dumps(answer))) and matcher.is_accepting()

    class Scripted:
        def __init__(self, *_):
            pass

        def complete(self, request, _):
            asked.append(sentence := request.messages[-1]["content"])
            answer = {"type": "crash", "verb": "crashed"} if "crashed" in sentence else {"type": "other"}
            assert allows(request, answer)
            assert not allows(request, {"type": "crash", "verb": "cras"})
            assert not allows(request, {"type": "repair", "verb": sentence.split()[0]})
            return Reply(text=json.dumps(answer))

    monkeypatch.setattr("rolecall.agents.llm.local.LocalBackend", Scripted)
    lines = [f"Day {day} was calm." for day in range(30)] + ["A bus crashed.", "Then a van crashed."]
    [result] = project.extract([{"text": " ".join(lines)}], schema=Schema(types={"crash": []}))
    assert asked == lines
    assert [result.text[e.trigger.start - 4 : e.trigger.end] for e in result.events] == [
        "bus crashed",
        "van crashed",
    ]


@given(
    st.lists(st.sampled_from(["word", "End.", "Go", "\n\n", "袭击。", "!"])).map(" ".join), st.integers(1, 12)
)
def test_passages_cover_every_word_in_order_and_keep_to_their_size(text, size):
    runs = [(run[0][0], run[-1][1]) for run in passages(text, size)]
    assert all(any(low <= position < high for low, high in runs) for position, _ in words(text))
    assert all(len(words(text[low:high])) <= size for low, high in runs)
    assert all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(runs))
