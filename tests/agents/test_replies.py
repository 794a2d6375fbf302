"""What becomes of each kind of reply."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Raw, attack, attacks, careless, values

from rolecall import Schema
from rolecall.agents.llm.messages import BadReply, Reply
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"]}})
ANSWER = '{"attacker": ["rebels"], "place": ["Homs"]}'


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{ANSWER}\n```",
        f'<think>Is it {{"attacker": ["witnesses"]}}? No.</think>{ANSWER}',
        f"Here is the {{JSON}}: {ANSWER} Anything else?",
        '{"Attacker": "rebels", "PLACE": ["homs", null]}',
    ],
)
def test_a_wrapped_answer_parses(content, project, server, llm):
    server.model = lambda _: Raw(content)
    [document] = project.extract([attack(0)], schema=SCHEMA, llm=llm).documents
    assert (document.status, values(document)) == ("ok", [("attacker", "rebels"), ("place", "Homs")])


@pytest.mark.parametrize(
    "reply",
    [
        Raw('{"attacker": ["reb', "length"),
        Raw('{"attacker": ["reb'),
        Raw('{"attacker": []}', "length"),
        Raw('<think>Perhaps {"attacker": ["rebels"]}'),
        Raw("I'm sorry, I can't help with that."),
        Raw('{"error": "I cannot help."}'),
        Raw('{"attacker": [{"name": "rebels"}]}'),
        Raw("{}"),
        Raw(""),
        Raw(None, "content_filter"),
    ],
)
def test_a_bad_reply_is_retried_then_fails_its_document_alone(reply, project, server, llm):
    server.model = lambda asked: reply if "Homs" in asked.text else careless(asked)
    result = project.extract(attacks(3), schema=SCHEMA, llm=llm)
    assert [document.status for document in result.documents] == ["failed", "ok", "ok"]
    assert values(result.documents[0]) == []
    assert result.usage_by_document["attack-0"].calls == 3

    server.model = careless
    again = project.extract(attacks(3), schema=SCHEMA, llm=llm)
    assert (again.failed, again.usage.calls) == ([], 1)


def test_a_cut_off_reply_is_given_more_room_and_not_paid_for_twice(project, server, llm):
    server.model = lambda asked: Raw("{", "length") if len(server.asked) == 1 else careless(asked)
    for _ in range(2):
        assert not project.extract([attack(0)], schema=SCHEMA, llm=llm).failed
    first, second = (asked.body["max_tokens"] for asked in server.asked)
    assert second > first


def test_a_value_that_is_not_in_the_document_is_logged_and_dropped(project, server, llm):
    server.model = lambda _: {"attacker": ["rebels"], "place": ["Dunmore"]}
    result = project.extract([attack(0)], schema=SCHEMA, llm=llm)
    assert "Dunmore" in json.dumps(server.asked[0].body["messages"])
    assert values(result.documents[0]) == [("attacker", "rebels")]
    [evidence] = ResultStore(Record(project.folder)).get("attack-0").evidence
    assert evidence.llm.rejected == [("place", "Dunmore")]


def test_replies_out_of_order_stay_with_their_documents(project, server, llm):
    def slowest_first(asked):
        time.sleep(0.2 if "Homs" in asked.text or "Sirte" in asked.text else 0)
        return careless(asked)

    server.model = slowest_first
    documents = project.extract(attacks(6), schema=SCHEMA, llm=llm).documents
    assert [dict(values(d))["place"] for d in documents] == ["Homs", "Kabul", "Sirte", "Mosul", "Goma", "Gao"]


@given(st.dictionaries(st.text("ab{}", min_size=1), st.lists(st.text('ab "\\['))), st.integers(0, 200))
def test_no_prefix_of_an_answer_parses(answer, cut):
    text = json.dumps(answer)
    assert Reply(text=text).as_object() == answer
    with pytest.raises(BadReply):
        Reply(text=text[: cut % len(text)]).as_object()
