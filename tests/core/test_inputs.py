import csv
import io
import json
import os
import sys
import threading
import tracemalloc
from datetime import date
from html import escape
from pathlib import Path
from string import punctuation

import docx
import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from fpdf import FPDF
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scripted import attack, write_jsonl

from rolecall import Argument, Event, InputError
from rolecall.core import formats
from rolecall.core.grounding import ground
from rolecall.sources import open_inputs

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pdf(name, *pages):
    """Each page is its lines, or None for a scan."""
    document = FPDF()
    document.set_font("helvetica", size=11)
    for lines in pages:
        document.add_page()
        if lines is None:
            document.image(Image.new("L", (40, 40)), w=100)
        for line in lines or []:
            document.cell(text=line, h=5, new_x="LMARGIN", new_y="NEXT")
    return put(name, bytes(document.output()))


def table(name, rows):
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(
            pyarrow.table(dict(zip(rows[0], zip(*rows[1:], strict=True), strict=True))), name
        )
    elif name.endswith(".xlsx"):
        with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yyyy"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    else:
        with Path(name).open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter="\t" if name.endswith(".tsv") else ",").writerows(rows)
    return name


def only(source, **options):
    [document] = open_inputs(source, **options)
    return document


def test_a_folder_gives_each_document_once_and_names_what_it_skips(caplog):
    for name in ("in/b.txt", "in/sub/b.txt", "in/A.TXT", "in/.hidden.txt", "in/~$lock.docx", "in/photo.jpg"):
        put(name, f"Text of {name}.")
    put("in/project/record.sqlite", "")
    put("in/project/batch/requests.jsonl", "{}")
    put("in/events.csv", "id,type\n")
    Path("in/sub/loop").symlink_to("..")
    inputs = open_inputs(["in", "in/b.txt"], exclude=["in/events.csv", None])
    assert [(d.id, d.file) for d in inputs] == [(n, n) for n in ("in/A.TXT", "in/b.txt", "in/sub/b.txt")]
    assert (inputs.total, inputs.without_events, inputs.skipped) == (3, 3, ["in/photo.jpg"])
    assert "in/photo.jpg" in caplog.text
    assert list(inputs) == list(inputs)


@pytest.mark.parametrize(
    "named", ["in [1]", "./in [1]/", "in*/*.txt", "**/*.txt", "in [1]/a.txt", "{cwd}/in [1]"]
)
def test_a_file_has_one_id_however_it_is_named(named):
    put("in [1]/a.txt", "Text.")
    assert only(named.format(cwd=Path.cwd())).id == "in [1]/a.txt"


@pytest.mark.parametrize("named", ["in", "in/*", "in/a.txt"])
def test_documents_may_lie_inside_the_project_folder(named):
    put("record.sqlite", "")
    put("in/a.txt", "Text.")
    assert only(named, exclude=["."]).id == "in/a.txt"


def test_only_json_lines_may_be_replaced_by_their_results():
    with pytest.raises(InputError, match="would replace"):
        open_inputs(put("a.csv", "text\nOne.\n"), exclude=["a.csv"])
    assert only(put("a.jsonl", '{"text": "One."}'), exclude=["a.jsonl"]).text == "One."


def test_folders_elsewhere_keep_their_files_apart(monkeypatch, tmp_path):
    for name in ("jan/reports/a.txt", "feb/reports/a.txt", "work/x"):
        put(name, name)
    monkeypatch.chdir("work")
    assert only(tmp_path / "jan/reports").id == "reports/a.txt"
    both = open_inputs(["../jan/reports", "../feb/reports"])
    assert [document.id for document in both] == ["jan/reports/a.txt", "feb/reports/a.txt"]


def test_rows_of_files_with_one_name_get_different_ids():
    for folder in ("a", "b"):
        put(f"in/{folder}/rows.csv", f"text\nOf {folder}.\n")
    assert [document.id for document in open_inputs("in")] == ["in/a/rows.csv-1", "in/b/rows.csv-1"]


def test_a_name_that_is_not_utf8_can_be_written():
    put(os.fsdecode(b"in/caf\xe9.txt"), "Text.")
    put(os.fsdecode(b"in/vid\xe9.txt"), "")
    put(os.fsdecode(b"in/r\xe9.csv"), "text\nA row.\n")
    formats.write_documents(Path("out.html"), open_inputs("in"))
    assert "caf\\xe9.txt" in Path("out.html").read_text()


BAD_FILES = {
    "empty.txt": ("", "empty"),
    "empty.pdf": ("", "empty"),
    "empty.csv": ("\n", "empty"),
    "header.csv": ("id,text\n", "no documents"),
    "blank.html": ("<html><script>x()</script></html>", "no text"),
    "text.pdf": ("Plain words.", "not a PDF"),
    "text.docx": ("Plain words.", "not a Word"),
    "text.xlsx": ("id,text\n1,a\n", "not an Excel"),
    "text.parquet": ("id,text\n1,a\n", "not a Parquet"),
    "pdf.txt": ("%PDF-1.7\n1 0 obj", "this is a PDF"),
    "zip.csv": (b"PK\x03\x04\x14\x00", "zip file"),
    "image.txt": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a text file"),
    "cut.txt": ("Ein Überfall in Kö".encode()[:-1], "cut off"),
    "cut.csv": ('id,text\n1,One.\n2,"Two, and', "row 3.*cut off"),
    "short.csv": ("id,text,case\n1,One.,a\n2,Two an", "row 3.*cut off"),
    "ragged.csv": ("id,text\n1,One, two.\n", "row 2: 3 cells"),
    "cut.jsonl": ('{"text": "One."}\n{"text": "Tw', ":2: not valid JSON"),
    "twice.csv": ("id,text\n1,One.\n1,Two.\n", "row 3: the id '1' is already taken.*row 2"),
    "columns.csv": ("a,b\n1,2\n", "--text-column.*'a', 'b'"),
    "unknown.rtf": ("{\\rtf1 Words}", "not a known kind"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_alone_and_fails_alone_among_others(name):
    content, cause = BAD_FILES[name]
    with pytest.raises(InputError, match=f"{name}.*{cause}|{name}{cause}"):
        open_inputs(put(name, content))
    inputs = open_inputs([name, put("good.txt", "Fine.")])
    bad, good = inputs
    assert (bad.id, bad.status, good.text, good.status, inputs.total) == (name, "failed", "Fine.", None, 2)
    assert name in bad.error


@pytest.mark.parametrize("suffix", [".pdf", ".docx", ".xlsx", ".parquet"])
def test_a_binary_file_that_is_cut_off_is_named(suffix):
    pdf("a.pdf", ["Some words."])
    docx.Document().save("a.docx")
    table("a.xlsx", [["text"], ["Some words."]])
    table("a.parquet", [["text"], ["Some words."]])
    whole = Path(f"a{suffix}").read_bytes()
    with pytest.raises(InputError, match=f"cut{suffix}: cut off"):
        open_inputs(put(f"cut{suffix}", whole[: len(whole) // 2]))


@pytest.mark.parametrize(
    ("source", "cause"), [("nowhere", "No such"), ("*.pdf", "no documents"), ("in", "x.png")]
)
def test_a_source_with_no_documents_is_refused(source, cause):
    put("in/x.png", "x")
    with pytest.raises(InputError, match=cause):
        open_inputs(source)


def test_one_id_in_two_files_stops_the_job_unless_rows_are_numbered():
    files = [put(f"{month}.csv", f"id,text\n1,In {month}.\n") for month in ("jan", "feb")]
    with pytest.raises(InputError, match=r"feb\.csv: row 2.*jan\.csv: row 2"):
        open_inputs(files)
    numbered = open_inputs(files, id_column="")
    assert [(d.id, d.fields) for d in numbered] == [(f"{m}-1", {"input_id": "1"}) for m in ("jan", "feb")]


def test_records_of_one_document_are_merged_and_an_old_status_is_cleared():
    again = attack(0, kind="raid") | {"id": "attack-0", "status": "failed", "error": "timeout"}
    inputs = open_inputs(write_jsonl(Path("in.jsonl"), [attack(0) | {"status": "failed"}, attack(1), again]))
    first, _ = inputs
    assert ([event.type for event in first.events], first.status) == (["attack", "raid"], None)
    assert (inputs.total, inputs.given_types) == (2, {"attack": "in.jsonl:1", "raid": "in.jsonl:1"})


@pytest.mark.parametrize(
    ("piped", "options", "name"),
    [
        ("Rebels fled.", {}, "stdin"),
        ('{"text": "Rebels fled."}\n', {}, "stdin-1"),
        ("<!DOCTYPE html><p>Rebels <i>fled</i>.", {}, "stdin"),
        ("no,story\n7,Rebels fled.\n", {"text_column": "story", "id_column": "no"}, "7"),
    ],
)
def test_standard_input(piped, options, name, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    inputs = open_inputs("-", **options)
    assert [(d.id, d.text, d.origin[:5]) for d in [*inputs, *inputs]] == [(name, "Rebels fled.", "stdin")] * 2


@pytest.mark.parametrize("read", [open_inputs, formats.read_labels])
def test_a_named_pipe_reads_like_a_file(read):
    os.mkfifo("pipe")
    threading.Thread(target=put, args=("pipe", json.dumps(attack(0))), daemon=True).start()
    assert [document.id for document in read(Path("pipe"))] == ["attack-0"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Café “Zoë” – £5 in Añasco.", "cp1252"),
        ("Zoë fled.", "utf-16"),
        ("Rebels shelled the town on Tuesday.", "utf-16-le"),
        ("周二武装分子在喀布尔袭击了车队，造成三人死亡。", "gbk"),
        ("Повстанцы обстреляли город во вторник.", "cp1251"),
    ],
)
def test_text_in_the_encodings_that_people_have(text, encoding):
    assert only(put("a.txt", text.encode(encoding))).text == text


def test_html_gives_what_a_reader_sees():
    page = """<html><head><meta charset="iso-8859-2"><title>News</title><style>p {}</style></head><body>
        <nav>Home</nav><h1>Raid</h1><p><b>R</b>ebels &amp; police<!-- note -->
        met in <a href="x">Łó&shy;dź</a>.<br>Then<span hidden>never</span> left.</p>
        <table><tr><th>Dead</th><td>3</td></tr></table><pre><code>a\nb</code></pre></body></html><p>Late."""
    expected = "News\n\nRaid\n\nRebels & police met in Łódź.\nThen left.\n\nDead\t3\n\na\nb\n\nLate."
    assert only(put("a.html", page.encode("iso-8859-2"))).text == expected


def test_markdown_loses_its_markup():
    source = "# Raid\n\n**Rebels** shelled\n[Homs](https://example.org).\n\n- one\n- two\n"
    assert only(put("a.md", source)).text == "Raid\n\nRebels shelled Homs.\n\none\n\ntwo"


def test_word_gives_paragraphs_tables_and_tracked_changes_in_order():
    document = docx.Document()
    paragraph = document.add_paragraph("Reb")
    paragraph.add_run("els shelled ").bold = True
    paragraph._p.append(parse_xml(f"<w:del {WORD}><w:r><w:delText>Hama</w:delText></w:r></w:del>"))
    paragraph._p.append(parse_xml(f"<w:ins {WORD}><w:r><w:t>Homs.</w:t></w:r></w:ins>"))
    first, second = document.add_table(1, 2).rows[0].cells
    first.text, second.text = "Dead", "3"
    document.add_paragraph("End.").paragraph_format.tab_stops.add_tab_stop(100)
    notes = f"<w:footnotes {WORD}><w:p><w:r><w:t>A note.</w:t></w:r></w:p></w:footnotes>"
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.save("a.docx")
    assert only("a.docx").text == "Rebels shelled Homs.\n\nDead\t3\n\nEnd.\n\nA note."


def test_a_name_hyphenated_across_lines_of_a_pdf_is_found_with_its_page():
    second = [
        "Report",
        "Late on Tuesday a safe was stolen from the house of Anna Kowal-",
        "ski, a well-known painter. The police later arrested Peter Smith-",
        "Jones, who was seen near the harbour with the equally well-",
        "known dealer from the old quarter, who trades under the name Ida",
        "Brandt. The two had met that morning at a hotel in Elm-",
    ]
    document = only(pdf("a.pdf", ["Cover"], second, ["bridge, the police said."], []))
    for name, page in [("Anna Kowalski", 2), ("Peter Smith-Jones", 2), ("Elmbridge", 2), ("police said", 3)]:
        assert document.page_of(document.text.index(name)) == page
    assert (
        "Report\nLate" in document.text
        and "well-known dealer" in document.text
        and "Ida Brandt" in document.text
    )
    value = Argument(role="victim", **dict(ground(document.text, "Anna Kowalski")))
    result = document.model_copy(update={"events": [Event(type="theft", arguments=[value])], "status": "ok"})
    assert formats.to_dataframe([result]).loc[0, ["victim", "file", "page"]].tolist() == [
        "Anna Kowalski",
        "a.pdf",
        2,
    ]
    assert result.to_json()["events"][0]["arguments"][0]["page"] == 2


def test_a_scan_is_reported_and_so_is_a_scanned_page(caplog):
    with pytest.raises(InputError, match=r"scan\.pdf: .*OCR"):
        open_inputs(pdf("scan.pdf", None, None))
    assert only(pdf("mixed.pdf", ["Typed."], None, [])).fields == {"pages_without_text": [2]}
    assert "mixed.pdf: no text on these pages" in caplog.text


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_table_gives_its_text_column_and_passes_the_rest_through(suffix):
    header = ["Case", "Narrative", "day", "dead", "status", "type"]
    rows = [
        ["007", 'Rebels "fled",\nfast.', date(2024, 3, 5), 3, "failed", "x"],
        ["008", None, None, None, None, "y"],
    ]
    first, second = open_inputs(table(f"a{suffix}", [header, *rows]), id_column="case")
    assert (first.id, first.text, first.file, first.events) == ("007", rows[0][1], f"a{suffix}", None)
    dead = "3" if suffix.endswith("sv") else 3
    assert first.fields == {"day": "2024-03-05", "dead": dead, "input_status": "failed", "type": "x"}
    assert (second.text, second.events) == ("", [])


def test_a_tsv_with_no_quoting_keeps_its_quotes():
    texts = ['"Run", she said.', 'A 5" pipe burst.']
    assert [d.text for d in open_inputs(put("a.tsv", "id\ttext\n1\t{}\n2\t{}\n".format(*texts)))] == texts


def test_a_label_sheet_as_input_gives_its_events_without_their_values():
    [event] = only(put("a.csv", "text,type,trigger,doer\nRebels fled.,flight,fled,Rebels\n")).events
    assert (event.type, event.trigger.start, event.arguments) == ("flight", 7, [])


def test_every_sheet_with_the_column_is_read(caplog):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name, cells in {"About": ["Notes"], "Jan": ["text", "One."], "Feb": ["text", "Two."]}.items():
            book.add_worksheet(name).write_column(2, 1, cells)
    assert [(d.text, d.origin) for d in open_inputs("a.xlsx")][1] == ("Two.", "a.xlsx, sheet 'Feb': row 4")
    assert caplog.text.count("sheet 'About'") == 1


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_documents_stream_from_file_to_file(suffix):
    rows = [[n, f"{n} " + "word " * 10_000] for n in range(400)]
    source = table("in.csv", [["id", "text"], *rows])
    formats.write_documents(Path("in.jsonl"), open_inputs(source))
    tracemalloc.start()
    formats.write_documents(Path(f"out{suffix}"), open_inputs(f"in{suffix}"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path(source).stat().st_size / 2 < Path(f"out{suffix}").stat().st_size


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0xFFFD), min_size=1, max_size=8)


@settings(max_examples=40)
@given(st.lists(st.lists(WORDS, min_size=1, max_size=4).map(" ".join), min_size=1, max_size=3))
def test_paragraphs_come_back_from_text_markdown_html_and_word(tmp_path_factory, paragraphs):
    folder, document = tmp_path_factory.getbasetemp(), docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(folder / "paragraphs.docx")
    put(folder / "paragraphs.html", "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs))
    text = "\n\n".join(paragraphs)
    put(folder / "paragraphs.md", "".join(f"\\{c}" if c in punctuation else c for c in text))
    put(folder / "paragraphs.text", text)
    assert [d.text for d in open_inputs(folder / "paragraphs.*")] == [text] * 4


@settings(max_examples=40)
@given(st.lists(st.lists(st.text("abcXYZé19", min_size=3, max_size=9), max_size=4), min_size=1, max_size=4))
def test_each_word_of_a_pdf_is_on_its_page(tmp_path_factory, pages):
    pages = [["Start"], *pages]
    document = only(pdf(tmp_path_factory.getbasetemp() / "pages.pdf", *pages))
    edges = [*document.page_starts, None]
    assert [document.text[edges[n] : edges[n + 1]].split() for n in range(len(pages))] == pages
