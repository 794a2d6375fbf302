import json

import pytest
from scripted import Raw, attack, attacks, values

from rolecall import InputError, RolecallError, Schema

SCHEMA = Schema.model_validate({"types": {"attack": ["attacker", "place"], "raid": ["attacker", "place"]}})


def test_the_users_own_keys_pass_through(project, llm, tmp_path):
    record = attack(0) | {"case": 17, "status": "open", "tags": ["a"]}
    record["events"][0] |= {"note": "mine", "arguments": [{"role": "ignored", "text": "not in the text"}]}
    project.extract(
        [record, {"id": "calm", "text": "Nothing.", "events": []}],
        schema=SCHEMA,
        llm=llm,
        out=tmp_path / "o.jsonl",
    )
    filled, calm = map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines())
    assert [filled[key] for key in ("case", "tags", "status", "input_status")] == [17, ["a"], "ok", "open"]
    assert filled["events"][0]["note"] == "mine"
    assert filled["events"][0]["arguments"][1] == {
        "role": "place",
        "text": "Homs",
        "start": 29,
        "end": 33,
        "confidence": None,
        "source": "llm",
    }
    assert calm == {"id": "calm", "text": "Nothing.", "events": [], "status": "ok"}


def test_a_changed_rule_asks_again_only_for_its_type_and_a_changed_check_not_at_all(project, llm):
    def run():
        return project.extract(attacks(2) + attacks(3, kind="raid"), schema=SCHEMA, llm=llm)

    assert run().usage.calls == 5
    project.rules.edit("raid", "attacker", semantics="Who raids.")
    assert run().usage.calls == 3
    project.rules.edit("raid", "attacker", checks="drop_article")
    result = run()
    assert result.usage.calls == 0
    assert [values(result.documents[n])[0][1] for n in (0, 2)] == ["the rebels", "rebels"]


def test_an_unknown_type_fails_its_document_or_the_whole_input(project, llm):
    result = project.extract([attack(0), attack(1, kind="flood")], schema=SCHEMA, llm=llm)
    assert [(d.id, d.error) for d in result.failed] == [
        ("flood-1", "event 0: the event type 'flood' is not in the schema")
    ]
    with pytest.raises(InputError, match="'flood' is unknown"):
        project.extract([attack(1, kind="flood")], schema=SCHEMA, llm=llm)


def test_an_existing_output_survives_a_failed_run(project, server, llm, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text("earlier")
    server.model = lambda _: Raw("no such model", status=404)
    with pytest.raises(RolecallError, match="no such model"):
        project.extract(attacks(2), schema=SCHEMA, llm=llm, out=out)
    assert out.read_text() == "earlier"
