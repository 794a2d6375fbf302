"""llama.cpp answers in lines, held to a grammar."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Raw, attack, attacks, careless, values

from rolecall import Llm
from rolecall.agents.llm.line_format import from_lines, to_lines
from rolecall.agents.llm.messages import BadReply, Reply

WORDS = st.text('abÉ1:;,"[]中 ', min_size=1).map(str.strip).filter(bool)


@pytest.fixture
def llamacpp(server):
    return Llm(spec="llamacpp:m", base_url=server.url)


@given(st.dictionaries(WORDS, st.lists(WORDS, max_size=3), min_size=1))
def test_lines_read_back_as_they_were_written(answer):
    assert from_lines(Reply(text=to_lines(answer)), answer) == answer


@pytest.mark.parametrize("text", ["place: Homs", "place: Homs\nattacker:", "Sorry.\nNo.", '{"attacker": []}'])
def test_other_text_is_no_answer(text):
    with pytest.raises(BadReply):
        from_lines(Reply(text=text), ["attacker", "place"])


def test_rules_are_learned_and_used_through_lines(project, server, llamacpp):
    project.optimize(attacks(5), llm=llamacpp, mile=False)
    [result] = project.extract([attack(11)])
    assert values(result) == [("attacker", "militia"), ("place", "Kabul")]
    body = server.asked[-1].body
    assert body["grammar"].startswith('root ::= "attacker:" values "\\n" "place:" values')
    assert "response_format" not in body
    written = server.asked[0].body["response_format"]["json_schema"]["schema"]
    assert "maxLength" in written["properties"]["place"]["properties"]["span"]


def test_a_cut_off_reply_is_asked_for_again(project, server, llamacpp):
    project.optimize(attacks(3), llm=llamacpp, mile=False)
    cut_off = Raw("attacker: militia\nplace:", "length")
    server.model = lambda asked: careless(asked) if "the lines alone" in asked.prompt else cut_off
    assert ("place", "Kabul") in values(project.extract([attack(11)]).documents[0])
