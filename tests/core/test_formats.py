import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import attack, values, write_jsonl

import rolecall
from rolecall import InputError
from rolecall.core.formats import read_labels, read_schema

TOKENS = ["Rebels", "shelled", "old", "Homs", "."]
TRIGGER = {"start": 1, "end": 2, "text": "shelled"}
OTHER_FORMATS = {
    "rams": {
        "doc_key": "d",
        "sentences": [TOKENS[:2], TOKENS[2:]],
        "evt_triggers": [[1, 1, [["attack", 1.0]]]],
        "gold_evt_links": [[[1, 1], [2, 3], "evt001arg04place"]],
    },
    "textee": {
        "doc_id": "d",
        "wnd_id": "d_1",
        "tokens": TOKENS,
        "event_mentions": [
            {
                "event_type": "attack",
                "trigger": TRIGGER,
                "arguments": [{"role": "place", "start": 2, "end": 4}],
            }
        ],
    },
    "wikievents": {
        "doc_id": "d",
        "tokens": TOKENS,
        "sentences": [
            [[["Rebels", 0, 6], ["shelled", 7, 14]], "Rebels shelled"],
            [[["old", 90, 93], ["Homs", 94, 98], [".", 98, 99]], "old Homs."],
        ],
        "entity_mentions": [{"id": "T1", "start": 2, "end": 4}],
        "event_mentions": [
            {"event_type": "attack", "trigger": TRIGGER, "arguments": [{"role": "place", "entity_id": "T1"}]}
        ],
    },
    "docee": [
        [
            "Title",
            "Rebels shelled old Homs.",
            "attack",
            '[{"start": 15, "end": 22, "type": "place", "text": "old Homs"}]',
        ]
    ],
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_each_format_gives_the_same_argument(name, tmp_path):
    [document] = read_labels(write_jsonl(tmp_path / "labels.json", [OTHER_FORMATS[name]]))
    [event] = document.events
    assert (event.type, values(document)) == ("attack", [("place", "old Homs")])
    assert (event.arguments[0].start, event.arguments[0].end) == (15, 23)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(encoding, tmp_path):
    record = {
        "ID": 7,
        "Text": "Niños fled Añasco.",
        "Events": [{"Type": "flee", "Arguments": [{"Role": "place", "Text": "Añasco"}]}],
    }
    path = tmp_path / "labels.jsonl"
    path.write_bytes(f"\r\n{json.dumps(record, ensure_ascii=False)}\r\n\r\n".encode(encoding))
    [document] = read_labels(path)
    assert (document.id, values(document)) == ("7", [("place", "Añasco")])


def event_with(**argument):
    return json.dumps(
        {"text": "Rebels fled.", "events": [{"type": "t", "arguments": [{"role": "r", **argument}]}]}
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "x", "text": "cut', "not valid JSON"),
        ('{"id": "x"}', "text: Field required"),
        ("42", "expected a JSON object"),
        ('{"text": "\\ud83d"}', "surrogate"),
        ('{"id": "attack-0", "text": "Another text."}', "already taken"),
        ('{"doc_key": "d", "evt_triggers": []}', "'sentences' is missing"),
        (event_with(text="Homs"), "'Homs' is not in the text"),
        (event_with(text="Rebels", start=1, end=7), "not 'Rebels'"),
        (event_with(start=5, end=99), "outside the text"),
        (event_with(value="Rebels"), "goes under 'text'"),
    ],
)
def test_bad_input_names_the_file_and_line(line, cause, tmp_path):
    path = tmp_path / "labels.jsonl"
    path.write_text(f"{json.dumps(attack(0))}\n\n{line}\n{json.dumps(attack(1))}\n")
    with pytest.raises(InputError, match=rf"labels\.jsonl:3: .*{cause}"):
        read_labels(path)


def test_names_that_differ_in_case_are_one_name():
    documents = rolecall.convert([attack(0), attack(1, kind="Attack", roles=("ATTACKER", "Place"))])
    assert documents[1].events[0].type == "attack"
    assert [role for role, _ in values(documents[1])] == ["attacker", "place"]


@given(st.text(min_size=1), st.integers(0, 50), st.integers(0, 50), st.text())
def test_writing_then_reading_changes_nothing(tmp_path_factory, text, first, second, note):
    start, end = sorted((first % len(text), second % len(text)))
    arguments = [{"role": "r", "text": text[start : end + 1], "start": start, "end": end + 1}]
    record = {
        "id": "d",
        "text": text,
        "events": [{"type": "t", "arguments": arguments, "n": 1}],
        "note": note,
    }
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    rolecall.convert([record], path)
    assert [document.to_json() for document in read_labels(path)] == [record]


def test_a_yaml_schema_in_each_of_its_forms(tmp_path):
    path = tmp_path / "schema.yaml"
    path.write_text(
        "types:\n  vote: [yes, no]\n  sale:\n    template: '{Seller} sold'\n"
        "    roles:\n      seller: Who sells.\n      price:\n"
    )
    types = read_schema(path).types
    assert list(types["vote"].roles) == ["yes", "no"]
    assert (types["sale"].roles["seller"].description, types["sale"].template) == (
        "Who sells.",
        "{seller} sold",
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("  b:\n    rolls: [x]\n", ":4: .*rolls"),
        ("  a: [y]\n", ":3: 'a' appears twice"),
        ("  b:\n    roles: [x]\n    template: '{y}'\n", ":3: .*not one of the roles"),
        ("  b: [x\n", ":4: not valid YAML"),
    ],
)
def test_a_bad_schema_names_the_line(body, cause, tmp_path):
    path = tmp_path / "schema.yaml"
    path.write_text(f"types:\n  a: [x]\n{body}")
    with pytest.raises(InputError, match=cause):
        read_schema(path)


@pytest.mark.parametrize(
    ("labels", "ontology", "events", "arguments"),
    [
        ("rams/dev.jsonlines", "rams/aida_ontology_cleaned.csv", 924, 2188),
        ("rams/slice_train.textee.jsonl", "rams/event_role_multiplicities.txt", 30, 82),
        ("wikievents/dev.jsonl", "wikievents/event_role_KAIROS.json", 345, 428),
        ("docee/en_train.json", "docee/Event_Schema.md", 30, 173),
    ],
)
def test_public_data_reads_whole(public_data, labels, ontology, events, arguments):
    found = [event for document in read_labels(public_data / labels) for event in document.events]
    assert (len(found), sum(len(event.arguments) for event in found)) == (events, arguments)
    assert found[0].type in read_schema(public_data / ontology).types


@pytest.mark.parametrize("text", ["Zoë at St Mary’s", "Zoë at St\xa0Mary's", "Zoe\u0308 at St Mary's"])
def test_offsets_survive_an_editor_that_restyles_the_text(text):
    argument = {"role": "place", "text": "St Mary's", "start": 7, "end": 16}
    [document] = rolecall.convert([{"text": f"{text}.", "events": [{"type": "t", "arguments": [argument]}]}])
    assert values(document) == [("place", text[-9:])]


def test_a_schema_that_was_pasted_or_indented_with_tabs(tmp_path):
    path = tmp_path / "schema.yaml"
    path.write_text("types:\n\tsale:\n\t\ttrigger:\xa0no\n\t\troles: {day: {type: Date}, price: number}\n")
    sale = read_schema(path).types["sale"]
    assert (sale.trigger, [role.type for role in sale.roles.values()]) == (False, ["date", "number"])


@pytest.mark.parametrize("wrap", [lambda records: records, lambda records: {"documents": records}])
def test_a_json_array(wrap, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps(wrap([attack(0), attack(1)]), indent=2))
    assert [document.id for document in read_labels(tmp_path / "labels.json")] == ["attack-0", "attack-1"]
