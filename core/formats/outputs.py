"""Writes documents in the format that a file's suffix names, without holding them in memory."""

import json
import os
import shutil
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import replacing
from rolecall.core.formats import layouts, table_files
from rolecall.core.schema import Schema, fold

if TYPE_CHECKING:
    import pandas

_LINES = (".jsonl", ".jsonlines", ".ndjson")
_REPORT = (".html", ".htm")
SUFFIXES = (".jsonl", *table_files.SUFFIXES, ".html")


def check_output(path: Path) -> None:
    """Refuses, before any work is done, a file that could not be written after it."""
    if path.suffix.lower() not in (*_LINES, *_REPORT, *table_files.SUFFIXES) or path.is_dir():
        raise InputError(f"{path}: the output is a file whose name must end in one of {', '.join(SUFFIXES)}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"{path}: {folder} is not a folder that can be written to")


def write_documents(path: Path, documents: Iterable[Document], schema: Schema | None = None) -> None:
    """`path` is replaced only if all goes well."""
    check_output(path)
    contents = layouts.Contents(schema)
    as_lines = path.suffix.lower() in _LINES
    path.parent.mkdir(parents=True, exist_ok=True)
    # A table's columns are known only at the end, so the documents wait in a file that has no name, and that
    # a killed job cannot leave behind. It lies beside the output, as the temporary folder may be in memory.
    with TemporaryFile(dir=path.parent) as waiting:
        for document in documents:
            contents.add(document)
            waiting.write(_json_line(document, contents).encode() if as_lines else document.dump())
        waiting.seek(0)
        if as_lines:
            with replacing(path) as partial, partial.open("wb") as stream:
                shutil.copyfileobj(waiting, stream)
        else:
            _finish(path, map(Document.model_validate_json, waiting), contents)


def _finish(path: Path, documents: Iterable[Document], contents: layouts.Contents) -> None:
    suffix = path.suffix.lower()
    if suffix in _REPORT:
        from rolecall.core.formats.report import write_report

        write_report(path, documents, contents)
    elif contents.results or not contents.documents:
        table_files.write_table(path, *layouts.results_table(documents, contents))
    elif suffix == ".xlsx" and contents.longest > table_files.EXCEL_CHARACTERS:
        limit = f"{table_files.EXCEL_CHARACTERS:,} characters"
        raise InputError(f"{path}: a text is longer than the {limit} that a cell holds. Write .csv or .jsonl")
    else:
        table_files.write_table(path, *layouts.label_sheet(documents, contents))


def to_jsonl(documents: Iterable[Document], schema: Schema | None = None) -> str:
    contents = layouts.Contents(schema)
    return "".join(_json_line(document, contents) for document in documents)


def _json_line(document: Document, contents: layouts.Contents) -> str:
    record = document.to_json()
    for event, written in zip(document.events or [], record.get("events", []), strict=True):
        for argument, value in zip(event.arguments, written["arguments"], strict=True):
            if (fold(event.type), fold(argument.role)) in contents.kinds:
                value["normalised"] = contents.normalised(document, event, argument)
    line = json.dumps(record, ensure_ascii=False, default=date.isoformat)
    # Legal inside a JSON string, but many line readers split on them.
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line + "\n"


def to_dataframe(documents: Iterable[Document], schema: Schema | None = None) -> "pandas.DataFrame":
    """The table of results: one row an event, and one for each document that failed or has none."""
    import pandas
    import pyarrow

    held, contents = list(documents), layouts.Contents(schema)
    for document in held:
        contents.add(document)
    header, rows = layouts.results_table(held, contents)
    # Otherwise a missing page would turn the others into floats.
    nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
    frame: pandas.DataFrame = table_files.arrow_table(header, list(rows)).to_pandas(
        types_mapper=nullable.get, date_as_object=False
    )
    return frame
