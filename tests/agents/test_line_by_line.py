"""Behind llama-server, each role gets a line whose beginning is already written."""

import json
import shutil
from importlib.util import find_spec

import pytest
from scripted import Raw, attack, attacks, careless, line_by_line, values

from rolecall import Llm, Schema
from rolecall.evals.peers.serving import served

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"]}})


@pytest.fixture
def extract(project, server):
    server.model, server.owner = line_by_line(careless), "llamacpp"

    def run(documents, provider="llamacpp"):
        llm = Llm(spec=f"{provider}:m", base_url=server.url)
        return project.extract(documents, schema=SCHEMA, llm=llm)

    return run


def begun(server):
    return [asked.prompt for asked in server.asked if asked.body["messages"][-1]["role"] == "assistant"]


def test_the_roles_are_written_for_the_model_and_each_token_counts_once(extract, server):
    result = extract([attack(0)])
    assert begun(server) == ["attacker:", "attacker: the rebels\nplace:"]
    assert not any("JSON" in json.dumps(asked.body) for asked in server.asked)
    assert values(result.documents[0]) == [("attacker", "the rebels"), ("place", "Homs")]
    assert (result.usage.calls, result.usage.prompt_tokens, result.usage.output_tokens) == (1, 90, 20)


@pytest.mark.parametrize(
    ("names", "in_lines"),
    [
        ([], True),
        (["Ünit 7", "militia"], True),
        (['"Red" [sic]', "place: x; y"], True),
        (["A|B team"], False),
        (["None"], False),
    ],
)
def test_any_values_come_back_whole(names, in_lines, extract, server):
    server.model = line_by_line(lambda _: {"attacker": names, "place": []})
    [document] = extract([attack(0, attacker=" and ".join(names) or "crowd")]).documents
    assert (values(document), bool(begun(server))) == ([("attacker", name) for name in names], in_lines)


def test_a_line_break_in_the_text_does_not_end_a_value(extract):
    [document] = extract([attack(0, attacker="Third\r\nArmy")]).documents
    assert values(document)[0] == ("attacker", "the Third\r\nArmy")


def test_labelled_events_are_shown_in_lines_too(extract, project, server):
    project.optimize(attacks(3), llm=Llm(spec="llamacpp:m", base_url=server.url), mile=False)
    extract([attack(7)])
    assert "Labels:\nattacker: rebels\nplace: Homs" in server.asked[-1].body["messages"][-2]["content"]


@pytest.mark.parametrize(("provider", "owner"), [("llamacpp", "me"), ("vllm", "llamacpp")])
def test_another_server_is_asked_for_json(provider, owner, extract, server):
    server.owner = owner
    assert not extract(attacks(3), provider).failed
    assert (len(server.asked), begun(server)) == (3, [])


@pytest.mark.parametrize(
    ("reply", "tries"),
    [
        (Raw("witnesses"), 1),
        (Raw("This template cannot go on", status=400), 1),
        (Raw("attacker: the", finish_reason="length"), 3),
        (Raw("attacker:"), 3),
    ],
)
def test_json_follows_a_line_that_cannot_be_used(reply, tries, extract, server):
    server.model = lambda asked: careless(asked) if "response_format" in asked.body else reply
    result = extract([attack(number, attacker="militia") for number in range(3)])
    assert [values(document)[0] for document in result.documents] == [("attacker", "the militia")] * 3
    assert len(begun(server)) == tries


@pytest.mark.skipif(
    not (find_spec("gguf") and shutil.which("llama-server")), reason="needs llama.cpp and gguf"
)
def test_the_real_server_writes_fewer_tokens_than_json_takes(project):
    with served(Llm(spec="local:HuggingFaceTB/SmolLM2-135M-Instruct")) as llm:
        in_json = llm.model_copy(update={"spec": "vllm:m"})
        lines, whole = (project.extract([attack(0)], schema=SCHEMA, llm=one) for one in (llm, in_json))
    assert values(lines.documents[0])
    assert lines.usage.output_tokens < whole.usage.output_tokens * 0.7
