import csv
from datetime import date

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import values

import rolecall
from rolecall import InputError
from rolecall.core.formats import read_labels, read_schema
from rolecall.sources import open_inputs

TEXT = "Thieves took a safe and 1,200 rifles in Homs, Syria."


@pytest.fixture
def sheet(tmp_path):
    def read(*rows):
        with (tmp_path / "labels.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
        return read_labels(tmp_path / "labels.csv")

    return read


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("safe; 1,200 rifles", ["safe", "1,200 rifles"]),
        ("safe\nrifles\n", ["safe", "rifles"]),
        ("safe | rifles", ["safe", "rifles"]),
        ("safe, 1,200 rifles", ["safe", "1,200 rifles"]),
        ("Homs, Syria", ["Homs, Syria"]),
        (" THIEVES ", ["Thieves"]),
        ("N/A", []),
        ("none", []),
    ],
)
def test_the_values_of_a_cell(sheet, cell, expected):
    [document] = sheet(["text", "type", "item"], [TEXT, "theft", cell])
    assert (values(document), document.events[0].trigger) == ([("item", value) for value in expected], None)


def test_rows_make_documents(sheet):
    documents = sheet(
        ["ID", "Text", "Event_Type", "Trigger", "item", "item", "Notes", "all events marked"],
        ["a", TEXT, "theft", "took", "safe", "rifles", "check", "yes"],
        ["b", "Nothing happened.", "", "", "", "", "", "no"],
        ["a", "", "raid", "", "", "", "", ""],
        ["", "", "visit", "", "", "", "", ""],
        ["", "Another text.", "theft", "", "", "", "", ""],
        ["", "Another text.", "raid", "", "", "", "", ""],
    )
    kinds = [(d.id, [event.type for event in d.events], d.all_events_marked) for d in documents]
    assert kinds == [
        ("a", ["theft", "raid", "visit"], True),
        ("b", [], False),
        ("labels-3", ["theft", "raid"], False),
    ]
    assert values(documents[0]) == [("item", "safe"), ("item", "rifles")]
    assert documents[0].events[0].fields == {"Notes": "check"}


def test_a_repeated_trigger_takes_the_mention_beside_its_values(sheet):
    text = "A van crashed in Homs. Later a bus crashed in Hama."
    rows = [
        [text, "crash", "crashed", "bus"],
        [text, "crash", "crashed", ""],
        [text, "stop", "crashed @35", ""],
    ]
    [document] = sheet(["text", "type", "trigger", "vehicle"], *rows)
    assert [event.trigger.start for event in document.events] == [35, 6, 35]


def test_every_problem_is_reported_with_its_row_and_the_nearest_match(sheet):
    with pytest.raises(InputError) as refused:
        sheet(
            ["id", "text", "type", "trigger", "item"],
            ["a", "Line one.\n" + TEXT, "theft", "took", "safe; riffles"],
            ["b", TEXT, "theft", "tok", "safe"],
            ["c", TEXT, "", "", "safe"],
            ["b", "Other.", "theft", "", ""],
            ["d", "", "theft", "", ""],
        )
    for expected in (
        "labels.csv: row 2: the item 'riffles' is not in the text (nearest: 'rifles')",
        "row 3 (line 4): the trigger 'tok' is not in the text (nearest: 'took')",
        "row 4 (line 5): the row has a trigger or a value, but no type",
        "row 5 (line 6): the id 'b' is already taken by a different text",
        "row 6 (line 7): the row has no text",
    ):
        assert expected in str(refused.value)


def test_a_column_that_is_never_in_the_text_passes_through(sheet, caplog):
    rows = [[f"{TEXT} Day {n}.", "theft", "safe", f"K-{n}7", "safe"] for n in range(3)]
    document = sheet(["text", "type", "item", "case", "# checked"], *rows)[0]
    assert (values(document), document.fields) == ([("item", "safe")], {"case": "K-07", "checked": "safe"})
    assert "'case'" in caplog.text


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffid;text;type;place\r\n1;Zoë fled Homs.;flight;Homs\r\n;;;\r\n",
        "sep=;\nid;text;type;place;;\n1;Zoë fled Homs.;flight;Homs;;",
        "Labels, March 2024\n\nID\tTEXT\tType\t place \n\n1\tZoë fled Homs.\tflight \tHoms\n",
        'id, text, type, place\r1, "Zoë fled Homs.", flight, Homs\r',
        ",id,text,type,place\n0,1,Zoë fled Homs.,flight,Homs\n,id,text,type,place\n",
    ],
)
def test_a_sheet_as_people_save_it(saved, tmp_path):
    (tmp_path / "labels.csv").write_bytes(saved.encode())
    [document] = read_labels(tmp_path / "labels.csv")
    assert (document.id, document.text, values(document)) == ("1", "Zoë fled Homs.", [("place", "Homs")])


def test_values_that_excel_turned_into_dates_and_numbers_are_found(tmp_path):
    text = "On 5 March 2024 they took $1,200, or 40% of it, and 3 bags."
    with xlsxwriter.Workbook(tmp_path / "labels.xlsx", {"default_date_format": "d-mmm-yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text", "type", "day", "sum", "share", "bags"])
        sheet.write_row(1, 0, [12, text, "theft", date(2024, 3, 5), 1200, 0.4, 3])
    [document] = read_labels(tmp_path / "labels.xlsx")
    assert (document.id, [value for _, value in values(document)]) == (
        "12",
        ["5 March 2024", "$1,200", "40%", "3"],
    )


@pytest.mark.parametrize(
    ("day", "amount"),
    [("05/03/2024", "1200.0"), ("3/5/2024", "1.2E+03"), ("05-Mar-2024", "1,200"), ("45356", "1200")],
)
def test_dates_and_numbers_are_found_as_excel_saves_them_in_csv(sheet, day, amount):
    rows = [["text", "type", "day", "sum"], ["On March 5th, 2024 they took $1200.", "theft", day, amount]]
    assert [value.strip("$") for _, value in values(sheet(*rows)[0])] == ["March 5th, 2024", "1200"]


def test_a_date_that_fits_two_days_of_the_text_is_reported(sheet):
    with pytest.raises(InputError, match="05/03/2024"):
        sheet(["text", "type", "day"], ["From 5 March 2024 to 3 May 2024.", "stay", "05/03/2024"])


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "labels.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["text", "place", "type"])
        sheet.merge_range("A2:A3", TEXT)
        sheet.merge_range("B2:B3", "Homs")
        sheet.write_column("C2", ["theft", "raid"])
    [document] = read_labels(tmp_path / "labels.xlsx")
    assert [event.arguments[0].text for event in document.events] == ["Homs", "Homs"]


@pytest.mark.parametrize("inside", [True, False])
def test_a_row_may_name_a_file_which_has_the_id_that_extract_gives_it(sheet, tmp_path, monkeypatch, inside):
    (tmp_path / "reports/old").mkdir(parents=True)
    (tmp_path / "reports/old/a.html").write_text(f"<p>{TEXT}</p>")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path if inside else tmp_path / "elsewhere")
    [labelled] = sheet(["file", "type", "item"], ["reports\\old\\a.html", "theft", "safe"])
    [unlabelled] = open_inputs(tmp_path / "reports")
    assert (labelled.id, labelled.text, values(labelled)) == (unlabelled.id, TEXT, [("item", "safe")])
    with pytest.raises(InputError, match=r"row 2: .*gone\.txt: No such file"):
        sheet(["file", "type"], ["gone.txt", "theft"])


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_init_writes_files_that_read_and_replaces_none(cli, tmp_path, kind):
    assert cli("init", "--sheet", kind).status == 0
    documents, schema = read_labels(tmp_path / f"labels.{kind}"), read_schema(tmp_path / "schema.yaml")
    assert (schema.covering(documents), documents[-1].events, len(documents)) == (schema, [], 11)
    (tmp_path / "schema.yaml").write_text("types:\n  sale: [seller, type]\n")
    assert cli("init").status == 2
    assert cli("init", "own", "--schema", "schema.yaml").status == 0
    assert (tmp_path / "own/labels.csv").read_text("utf-8-sig") == "id,text,type,trigger,seller,role:type\n"


def test_a_table_of_results_is_not_taken_for_labels(tmp_path):
    rolecall.convert([{"text": "Quiet.", "events": [], "status": "ok"}], tmp_path / "events.csv")
    with pytest.raises(InputError, match="table of results"):
        read_labels(tmp_path / "events.csv")


PIECES = [
    "Homs",
    "homs",
    " ",
    "; ",
    ",",
    "\n",
    "\r",
    '"',
    "'",
    "=1",
    " @0",
    "-",
    "é",
    "😀",
    "喀",
    "_x0041_",
    "\x01",
    "none",
]


@st.composite
def labelled(draw, name):
    text = "".join(draw(st.lists(st.sampled_from(PIECES), max_size=8))) + "."
    edges = st.tuples(st.integers(0, len(text) - 1), st.integers(1, 9))
    spans = edges.map(lambda edge: {"start": edge[0], "end": min(sum(edge), len(text))})
    roles = st.sampled_from(["place", "type", "notes", "#1", "=x", "error"])
    arguments = st.lists(st.builds(lambda span, role: span | {"role": role}, spans, roles), max_size=3)
    kinds = draw(st.lists(st.sampled_from(["a", "b", "=c"]), max_size=3, unique=True))
    events = [
        {"type": kind, "trigger": draw(st.none() | spans), "arguments": draw(arguments)} for kind in kinds
    ]
    return {
        "id": name,
        "text": text,
        "events": events,
        "all_events_marked": draw(st.booleans()),
        "case": "=A1",
    }


def essence(documents):
    def spans(event):
        return event.type, event.trigger, sorted((a.role, a.start, a.end) for a in event.arguments)

    return [(d.id, d.text, d.all_events_marked, d.fields["case"], [*map(spans, d.events)]) for d in documents]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@settings(max_examples=100)
@given(first=labelled("007"), second=labelled("-b"))
def test_a_sheet_that_we_write_reads_back(tmp_path_factory, suffix, first, second):
    path = tmp_path_factory.getbasetemp() / f"sheet{suffix}"
    written = rolecall.convert([first, second], path)
    assert essence(read_labels(path)) == essence(written)


def test_public_labels_survive_a_sheet(public_data, tmp_path):
    written = rolecall.convert(public_data / "wikievents/two_level/dev.jsonl", tmp_path / "dev.csv")
    scores = rolecall.evaluate(written, tmp_path / "dev.csv")
    assert (scores.trig_c.f1, scores.arg_c.f1) == (100, 100)


def test_a_text_that_nobody_has_labelled_does_not_become_one_with_no_event(tmp_path):
    rolecall.convert([{"text": "Unread."}, {"text": "Quiet.", "events": []}], tmp_path / "labels.csv")
    assert [document.events for document in read_labels(tmp_path / "labels.csv")] == [None, []]
