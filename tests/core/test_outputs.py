import csv
import json
import os
import subprocess
import sys
from datetime import date, datetime

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from python_calamine import CalamineWorkbook
from scripted import write_jsonl

import rolecall
from rolecall import Document, InputError, Schema
from rolecall.core import formats
from rolecall.core.formats import table_files
from rolecall.core.formats.normalise import as_date, normalised
from rolecall.core.formats.tables import read_table

SCHEMA = Schema.model_validate(
    {"types": {"crash": {"roles": {"dead": {"type": "number"}, "day": "date", "type": None}}}}
)
TEXT = "Cover. A bus crashed on 5 March 2024. It was wet. Eleven people died. A van crashed on 01/02/2024."
FORMULA = '=HYPERLINK("x")'


def value(role, text, confidence=None, source="mile"):
    return {"role": role, "text": text, "confidence": confidence, "source": source}


@pytest.fixture
def results():
    bus = [
        value("dead", "Eleven people", 0.6),
        value("day", "5 March 2024", 0.9),
        value("type", "bus", source="user"),
    ]
    events = [
        {"type": "crash", "trigger": "crashed", "arguments": bus, "confidence": 0.8, "review": "corrected"},
        {"type": "crash", "arguments": [value("day", "01/02/2024")], "confidence": "high"},
    ]
    found = {"id": "a", "text": TEXT, "file": "a.pdf", "page_starts": [0, 7, 70], "events": events}
    return rolecall.convert(
        [
            found | {"status": "ok", "case": FORMULA, "page": -3},
            {"id": "b", "text": "Quiet.", "events": [], "status": "ok"},
            {"id": "c", "text": "", "status": "failed", "error": "c.pdf: cut off"},
        ]
    )


FIRST_ROW = {
    **{"id": "a", "file": "a.pdf", "page": 2, "type": "crash", "trigger": "crashed"},
    **{"dead": "Eleven people", "dead_as_number": 11, "day": "5 March 2024", "day_as_date": "2024-03-05"},
    **{"role_type": "bus", "evidence": "A bus crashed on 5 March 2024. … Eleven people died."},
    **{"confidence": 0.6, "event_confidence": 0.8, "review": "corrected", "corrected": "type"},
    **{"status": "ok", "error": None, "case": FORMULA, "input_page": -3, "input_confidence": None},
}


def rows_of(path):
    return [row.cells for row in read_table(path, lambda _: True, "")]


@pytest.mark.parametrize("suffix", table_files.SUFFIXES)
def test_a_table_has_a_row_for_each_event_and_loses_no_document(suffix, results, tmp_path):
    formats.write_documents(path := tmp_path / f"events{suffix}", results, SCHEMA)
    first, second, quiet, failed = rows_of(path)
    as_saved = {k: str(v) if v is not None and suffix.endswith("sv") else v for k, v in FIRST_ROW.items()}
    assert list(first.items()) == list(as_saved.items())
    assert (second["day"], second["day_as_date"], second["input_confidence"]) == ("01/02/2024", None, "high")
    assert (quiet["id"], quiet["type"], quiet["status"]) == ("b", None, "no event")
    assert (failed["status"], failed["error"]) == ("failed", "c.pdf: cut off")
    assert list(tmp_path.iterdir()) == [path]


def test_typed_formats_keep_dates_and_numbers_typed(results, tmp_path):
    formats.write_documents(tmp_path / "events.parquet", results, SCHEMA)
    row = pyarrow.parquet.read_table(tmp_path / "events.parquet").to_pylist()[0]
    assert row == FIRST_ROW | {"day_as_date": date(2024, 3, 5)}
    frame = formats.to_dataframe(results, SCHEMA)
    assert (list(frame.columns), frame.page.dropna().tolist()) == (list(FIRST_ROW), [2, 3])
    assert (frame.day_as_date.dt.month[0], frame.dead_as_number.sum()) == (3, 11)


def test_a_workbook_holds_no_formula_and_shades_corrections(results, tmp_path):
    formats.write_documents(tmp_path / "events.xlsx", results, SCHEMA)
    cells = dict(zip(FIRST_ROW, openpyxl.load_workbook(tmp_path / "events.xlsx").active[2], strict=True))
    assert (cells["case"].value, cells["case"].data_type, cells["day_as_date"].value) == (
        FORMULA,
        "s",
        datetime(2024, 3, 5),
    )
    assert [name for name, cell in cells.items() if cell.fill.fill_type] == ["role_type"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "<r><t>x</t></r>"])
def test_text_that_a_spreadsheet_would_run_stays_text(text, tmp_path):
    for name in ("a.csv", "a.xlsx"):
        table_files.write_table(tmp_path / name, {"=h": str}, [[text]])
        assert rows_of(tmp_path / name) == [{"=h": text}]
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert all(cell[0] in "'<" for [cell] in csv.reader(stream))


def test_what_excel_cannot_hold_is_marked_or_moved(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(table_files, "EXCEL_ROWS", 3)
    table_files.write_table(tmp_path / "a.xlsx", {"n": str}, [["x" * 40_000], [10**17], ["c"], ["d"]])
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    first, second = (
        book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    )
    assert (first[1][0][-7:], first[2], second) == ("x [cut]", [str(10**17)], [["n"], ["c"], ["d"]])
    assert "1 cells are longer" in caplog.text
    with pytest.raises(InputError, match="longer than"):
        rolecall.convert([{"text": "x" * 40_000, "events": []}], tmp_path / "labels.xlsx")


def test_json_lines_keep_everything_and_add_normalised_values(results, tmp_path):
    formats.write_documents(tmp_path / "events.jsonl", results, SCHEMA)
    read = formats.read_results(tmp_path / "events.jsonl")
    assert [d.model_dump(exclude={"origin"}) for d in read] == [
        d.model_dump(exclude={"origin"}) for d in results
    ]
    ours, theirs = read[0].events
    assert (ours.confidence, ours.review, ours.fields) == (0.8, "corrected", {})
    assert (theirs.confidence, theirs.fields) == (None, {"confidence": "high"})
    both = theirs.model_copy(update={"confidence": 0.5}).to_json()
    assert (both["confidence"], both["input_confidence"]) == (0.5, "high")
    written = json.loads((tmp_path / "events.jsonl").read_text().splitlines()[0])["events"][0]["arguments"]
    assert [argument.get("normalised") for argument in written] == [11, "2024-03-05", None]


@pytest.mark.parametrize("suffix", formats.OUTPUT_SUFFIXES)
def test_an_existing_file_survives_a_failed_run(suffix, results, tmp_path):
    (path := tmp_path / f"events{suffix}").write_text("earlier")
    path.chmod(0o600)

    def interrupted():
        yield results[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        formats.write_documents(path, interrupted(), SCHEMA)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])
    formats.write_documents(path, [])
    assert path.read_bytes() != b"earlier" and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["events.xls", "folder.csv", "file/events.csv"])
def test_an_output_that_cannot_be_written_is_refused(name, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=name):
        formats.check_output(tmp_path / name)


def test_the_report_shows_every_document_and_marks_corrections(results, tmp_path):
    formats.write_documents(tmp_path / "events.html", results, SCHEMA)
    page = html.parse(tmp_path / "events.html")
    for shown in (
        "page 2 · confidence 0.80 · corrected",
        "= 2024-03-05",
        "No event.",
        "Failed: c.pdf: cut off",
    ):
        assert shown in page.getroot().text_content()
    assert page.xpath("//tr[@class='corrected']//span/text()") == ["bus"]


def test_overlapping_non_ascii_spans_show_intact_in_a_report_under_the_c_locale(tmp_path):
    text = "😀 İzmir <script>武装分子在喀布尔</script> café"
    overlapping = [value("attacker", "武装分子在喀"), value("<place>", "喀布尔")]
    record = {
        "id": "<img src=x>",
        "text": text,
        "status": "ok",
        "events": [{"type": "袭击", "arguments": overlapping}],
    }
    command = [sys.executable, "-m", "rolecall", "convert", write_jsonl(tmp_path / "in.jsonl", [record])]
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([*command, "--out", tmp_path / "report.html"], env=os.environ | plain, check=True)
    page = html.parse(tmp_path / "report.html")
    for argument in overlapping:
        assert (
            "".join(page.xpath(f"//mark[contains(@title, '{argument['role']}')]/text()")) == argument["text"]
        )
    assert page.xpath("//td/span/text()") == ["武装分子在喀", "喀布尔"]
    assert page.xpath("string(//section/p)") == text
    assert not page.xpath("//script | //img | //link | //place")


@pytest.mark.parametrize("suffix", table_files.SUFFIXES)
@settings(max_examples=60)
@given(cells=st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_any_text_comes_back_from_a_table(tmp_path_factory, suffix, cells):
    path = tmp_path_factory.getbasetemp() / f"cells{suffix}"
    table_files.write_table(path, {"id": str, "cell": str}, [["r", cell] for cell in cells])
    assert [row["cell"] for row in rows_of(path)] == cells


@settings(max_examples=40)
@given(
    st.text("ab<>&\"'é😀", min_size=1), st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)), min_size=1)
)
def test_the_report_marks_exactly_each_span(tmp_path_factory, text, edges):
    spans = [(start % len(text), min(start % len(text) + size, len(text))) for start, size in edges]
    arguments = [
        {"role": f"r{n}.", "start": a, "end": b, "text": text[a:b]} for n, (a, b) in enumerate(spans)
    ]
    path = tmp_path_factory.getbasetemp() / "report.html"
    formats.write_documents(
        path, [Document(id="d", text=text, events=[{"type": "t", "arguments": arguments}])]
    )
    page = html.parse(path)
    for argument in arguments:
        assert (
            "".join(page.xpath(f"//mark[contains(@title, '{argument['role']}')]/text()")) == argument["text"]
        )


@pytest.mark.parametrize(
    "written",
    [
        "5 March 2024",
        "on Tuesday, March 5th, 2024",
        "the 5th of Mar. 2024",
        "2024-03-05",
        "2024年3月5日",
        "5 March 2024 at 9:30 pm",
    ],
)
def test_a_date_that_can_be_only_one_day(written):
    assert as_date(written) == date(2024, 3, 5)


@pytest.mark.parametrize(
    "written",
    [
        *(
            "01/02/2024",
            "5.3.2024",
            "25/03/24",
            "Tuesday",
            "5 March",
            "March 2024",
            "2024",
            "Monday in March 2024",
        ),
        *("5-7 March 2024", "5 and 7 March 2024", "before 5 March 2024", "31 February 2024", "Friday 2024"),
    ],
)
def test_any_other_date_is_left_empty(written):
    assert as_date(written) is None


@given(
    st.dates(date(1000, 1, 1), date(2999, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%Y/%m/%d"]),
)
def test_a_date_is_right_or_empty(day, style):
    is_ambiguous = style[3] in "%" and style[1] != "Y" and "/" in style and 12 >= day.day != day.month
    assert as_date(day.strftime(style)) == (None if is_ambiguous else day)


@pytest.mark.parametrize(
    ("written", "number"),
    [
        *[
            ("12", 12),
            ("-3.5", -3.5),
            ("0.125", 0.125),
            ("1,200 rifles", 1200),
            ("1.234,5", 1234.5),
            ("40%", 40),
        ],
        *[
            ("1 234 567", 1234567),
            ("$1.5 million", 1_500_000),
            ("£5m", 5_000_000),
            ("３万人", 30_000),
            ("3,5", 3.5),
        ],
        *[("two kayakers", 2), ("Twenty-one", 21), ("two hundred and five men", 205), ("a dozen", 12)],
        *(
            (written, None)
            for written in ("1.234", "about 30", "10-12", "10 or more", "dozens", "hundreds", "20多人")
        ),
        *(
            (written, None)
            for written in ("3 dead and 2 hurt", "5m", "two thirds", "3rd", "no one", "1,2,3", "12+")
        ),
        *((written, None) for written in ("one and a half million", "2 Millionen", "3 March")),
    ],
)
def test_a_number_is_exact_or_empty(written, number):
    assert normalised("number", written, "It was in the news.") == number


def test_a_comma_groups_thousands_only_in_a_language_that_says_so():
    assert normalised("number", "1,200", "Es waren 1,200 Tonnen.") is None
