import json
import zipfile
import zlib

import docx
import pytest
import xlsxwriter
from scripted import attack, write_jsonl

import rolecall
from rolecall import InputError
from rolecall.core import limits
from rolecall.core.formats import read_labels, read_schema
from rolecall.core.formats.table_files import write_table
from rolecall.sources import open_inputs


@pytest.mark.parametrize("suffix", [".txt", ".md", ".html", ".pdf", ".docx", ".xlsx"])
def test_a_file_past_the_size_limit_is_refused_unread(suffix, tmp_path):
    with (path := tmp_path / f"huge{suffix}").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match=f"huge{suffix}: more than .* bytes"):
        open_inputs(path)


def test_only_json_lines_may_pass_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MARKUP_BYTES", 600)
    records = [attack(n) for n in range(9)]
    assert len(read_labels(write_jsonl(tmp_path / "a.jsonl", records))) == 9
    for indent in (None, 1):
        (tmp_path / "a.json").write_text(json.dumps(records, indent=indent))
        with pytest.raises(InputError, match="one record a line"):
            read_labels(tmp_path / "a.json")


@pytest.mark.parametrize("suffix", [".docx", ".xlsx"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 5 * limits.MEGABYTE)
    docx.Document().save(path := tmp_path / f"a{suffix}")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("more.bin", bytes(limits.EXPANDED_BYTES))
    with pytest.raises(InputError, match="once unpacked"):
        open_inputs(path)


def test_a_parquet_row_or_a_schema_past_its_limit_is_refused(tmp_path, monkeypatch):
    write_table(tmp_path / "a.parquet", {"text": str}, [["a" * 2000]])
    monkeypatch.setattr(limits, "MARKUP_BYTES", 1000)
    with pytest.raises(InputError, match=r"a\.parquet: .* once unpacked"):
        open_inputs(tmp_path / "a.parquet")
    (tmp_path / "schema.yaml").write_text("types: {a: [x]}" + " " * limits.SCHEMA_BYTES)
    with pytest.raises(InputError, match=r"schema\.yaml: more than .* bytes"):
        read_schema(tmp_path / "schema.yaml")


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "One."])
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="furthest cell"):
        open_inputs(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"text": "a", "x": ' + "[" * 200 + "]" * 200 + "}", "levels of nesting"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.html", "<div>" * 5000 + "Deep.", "cannot be read to its end"),
        ("a.md", "Start.\n\n" + ">" * 5000 + " Deep.", "Markdown|nesting"),
        ("a.csv", "text," + ",".join(f"c{n}" for n in range(limits.COLUMNS)) + "\nOne.\n", "columns"),
    ],
    ids=lambda value: value[:12],
)
def test_too_deep_or_too_wide_is_refused(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*({cause})"):
        open_inputs(tmp_path / name)


def test_a_long_document_and_deep_markup_within_the_limits_read_whole(tmp_path):
    (tmp_path / "a.csv").write_text("text\n" + "word " * 100_000 + "end\n")
    (tmp_path / "b.html").write_text("<div>" * 1000 + "end")
    assert [document.text[-3:] for document in open_inputs(tmp_path)] == ["end", "end"]


def test_too_many_roles_are_refused_in_a_schema_and_in_labels(tmp_path):
    roles = [f"r{n}" for n in range(limits.ROLES + 1)]
    (tmp_path / "schema.yaml").write_text(f"types:\n  a: {roles}\n")
    with pytest.raises(InputError, match=r"schema\.yaml:2: .*roles"):
        read_schema(tmp_path / "schema.yaml")
    event = {"type": "a", "arguments": [{"role": role, "text": "x"} for role in roles]}
    with pytest.raises(InputError, match=r"a\.jsonl:1: .*roles"):
        rolecall.convert(write_jsonl(tmp_path / "a.jsonl", [{"text": "x", "events": [event]}]))


def test_yaml_aliases_cannot_multiply_without_end(tmp_path):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    (tmp_path / "schema.yaml").write_text("\n".join(["l0: &l0 x", *levels]))
    with pytest.raises(InputError, match="values"):
        read_schema(tmp_path / "schema.yaml")


@pytest.mark.parametrize("layers", [1, 2])
def test_a_pdf_stream_that_unpacks_past_the_limit_is_refused(layers, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PDF_STREAM_BYTES", limits.MEGABYTE)

    def written(name, entries):
        packed = b" " * 2 * limits.MEGABYTE
        for _ in range(layers):
            packed = zlib.compress(packed)
        header = b"<< %s /Filter [%s] /Length %d >>" % (entries, b"/FlateDecode " * layers, len(packed))
        (tmp_path / name).write_bytes(b"%%PDF-1.7\n1 0 obj\n%s\nstream\n%s\nendstream" % (header, packed))
        return tmp_path / name

    limits.check_pdf(written("picture.pdf", b"/Subtype /Image"))
    with pytest.raises(InputError, match=r"page\.pdf: .* once unpacked"):
        open_inputs(written("page.pdf", b""))
