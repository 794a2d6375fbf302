"""Damaged files of every kind: each is read truly, or refused by name. Nothing else may happen."""

import io
import json
import zipfile

import docx
import pytest
from fpdf import FPDF
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import attack

import rolecall
from rolecall import InputError
from rolecall.core.formats import read_schema, write_documents
from rolecall.core.formats.normalise import as_date, as_number
from rolecall.core.formats.table_files import write_table
from rolecall.sources import open_inputs

SPAN = {
    "type": "labels",
    "from_name": "trigger",
    "value": {"start": 0, "end": 3, "text": "Zoë", "labels": ["a"]},
}
RESULT = [SPAN | {"id": "x"}, SPAN | {"id": "y"}, {"type": "relation", "from_id": "x", "to_id": "y"}]
MENTIONS = [
    {"event_type": "a", "trigger": {"start": 1, "end": 2}, "arguments": [{"role": "r", "entity_id": "T"}]}
]
TOKENIZED = {
    "doc_id": "d",
    "entity_mentions": [{"id": "T", "start": 0, "end": 1}],
    "event_mentions": MENTIONS,
}
PIECE = {"text": [["Zoë"]], "start": [[0]]}
RECORDS = {
    "native": attack(0) | {"page_starts": [0, 5], "status": "ok"},
    "offsets": {"text": "Zoë fled", "events": [{"type": "a", "trigger": {"start": 4, "end": 8}}]},
    "label_studio": [{"id": 1, "data": {"text": "Zoë fled."}, "annotations": [{"result": RESULT}]}],
    "rams": {
        "doc_key": "d",
        "sentences": [["Zoë", "fled"]],
        "evt_triggers": [[1, 1, [["a", 1.0]]]],
        "gold_evt_links": [[[1, 1], [0, 0], "evt001arg01who"]],
    },
    "textee": TOKENIZED | {"tokens": ["Zoë", "fled"]},
    "wikievents": TOKENIZED | {"sentences": [[[["Zoë", 0, 3], ["fled", 4, 8]], "Zoë fled"]]},
    "docee": [["Title", "Zoë fled.", "a", [{"start": 0, "type": "who", "text": "Zoë"}]]],
    "phee": {
        "id": "d",
        "context": "Zoë fled.",
        "annotations": [
            {"events": [{"event_type": "a", "Trigger": PIECE, "Subject": PIECE | {"Age": PIECE}}]}
        ],
    },
}
SHEET = [
    ["1", "Zoë fled, on 2024-03-05.", "a", "fled @4", "Zoë; 2024-03-05", "x"],
    ["1", None, "b", *[None] * 3],
]
TEXTS = {
    "labels.jsonl": json.dumps(RECORDS["native"]),
    "labels.ann": "T1\ta 4 8\tfled\nT2\tb 0 1;2 3\tZ ë\nE1\ta:T1 who:T2 who2:E1\nA1\tSure E1 no\n"
    "R1\tr Arg1:T1 Arg2:T2\n",
    "input.html": '<meta charset="utf-8"><p>Zoë <b>fled</b>.</p><table><tr><td>x',
    "input.md": "# Zoë\n\n> *fled* [x](y)\n\n|a|b|\n|-|-|\n",
    "input.csv": 'id,body,n\n1,"Zoë fled, fast.",2\n',
    "schema.yaml": "types:\n  a:\n    template: '{who}'\n    roles:\n      - who: {type: date}\n  b: [x]\n",
    "schema.json": json.dumps({"a": {"roles": ["who"], "template": "<arg1> fled"}}),
    "schema.csv": "event_type,template,arg1\na,<arg1> fled,evt001arg01who\n",
    "schema.txt": "a who 1 where 2\n",
    "schema.md": "- a\n  - who\n",
}
MADE = ["labels.csv", "labels.tsv", "labels.xlsx", "labels.parquet", "input.docx", "input.pdf"]
JUNK = [
    b"",
    b"\0",
    b"\xff",
    b"-1",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    *(bytes([b]) for b in b'\n\t ",;:@#[{<&*'),
]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(JUNK)), min_size=1, max_size=3)
STRANGERS = [None, True, -1, 0, 3, 0.5, 10**30, "", "x", [], [[]], [0], [9, 0], {}, {"text": "Zoë"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "labels.txt").write_text("Zoë fled.")
    return folder


@pytest.fixture(scope="module")
def samples(folder):
    for name in MADE[:4]:
        write_table(folder / name, dict.fromkeys(["id", "text", "type", "trigger", "who", "#n"], str), SHEET)
    word, pdf = docx.Document(), FPDF()
    word.add_paragraph("Zoë fled.")
    word.add_table(1, 2).cell(0, 0).text = "Homs"
    word.save(folder / "input.docx")
    pdf.compress = False
    pdf.add_page()
    pdf.set_font("helvetica")
    pdf.multi_cell(20, text="Zoë Kowal-\nski fled.")
    pdf.output(folder / "input.pdf")
    return {name: (folder / name).read_bytes() for name in MADE} | {n: t.encode() for n, t in TEXTS.items()}


def damaged(data, edits):
    """In an Office file, the damage is to the content, past the archive's checksum."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(made := io.BytesIO(), "w") as new:
            for name in old.namelist():
                is_content = name.endswith(("/document.xml", "/sheet1.xml"))
                new.writestr(name, damaged(old.read(name), edits) if is_content else old.read(name))
        return made.getvalue()
    data = bytearray(data)
    for where, size, junk in edits:
        start = int(where * len(data))
        data[start : start + size] = junk
    return data


def reads_truly_or_is_refused(path):
    try:
        if path.stem == "schema":
            assert read_schema(path).types
            return
        documents = list(open_inputs(path)) if path.stem == "input" else rolecall.convert(path)
    except InputError as error:
        assert path.name in str(error)
        return
    for document in documents:
        for event in document.events or []:
            for span in filter(None, [event.trigger, *event.arguments]):
                assert document.text[span.start : span.end] == span.text
    write_documents(path.with_name("out.csv"), [d.model_copy(update={"status": "ok"}) for d in documents])


@pytest.mark.parametrize("name", [*TEXTS, *MADE])
@settings(max_examples=60)
@given(edits=EDITS)
def test_a_file_with_damaged_bytes(folder, samples, name, edits):
    (folder / name).write_bytes(damaged(samples[name], edits))
    reads_truly_or_is_refused(folder / name)


def with_one_change(value):
    """The value with each of its parts in turn removed, or replaced by a stranger."""
    yield from STRANGERS
    if isinstance(value, dict):
        for key, part in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in with_one_change(part))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in with_one_change(part))


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_with_a_part_of_the_wrong_shape(folder, name):
    (path := folder / "labels.json").write_text(json.dumps(RECORDS[name]))
    assert rolecall.convert(path)[0].events
    for record in with_one_change(RECORDS[name]):
        path.write_text(json.dumps(record))
        reads_truly_or_is_refused(path)


@given(
    st.lists(st.sampled_from([*"0129.,-/: $٣²", "2024", "March", "one", "million", "and", "pm"])).map("".join)
)
def test_any_value_is_normalised_or_left_empty(written):
    day, number = as_date(written), as_number(written)
    assert day is None or str(day.year) in written.replace("²", "2").replace("٣", "3")
    assert number is None or abs(number) < 10**15
