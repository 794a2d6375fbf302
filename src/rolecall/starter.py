"""A schema and a label sheet to start from."""

from pathlib import Path
from typing import Literal

from rolecall.core import formats
from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import read_text, write_text
from rolecall.core.formats import layouts
from rolecall.core.formats.table_files import write_table
from rolecall.sources import EXAMPLE, FilePath, load_schema

_GUIDE = """\
# Replace these event types with your own. Only the roles are required; list the doer first.
# A role may have a description, and a type that adds a normalised column to the results:
#
#     roles:
#       thief: Who takes the property.
#       day: {type: date}
#       value: {description: What the property is worth., type: number}
#
"""
_NO_EVENT = Document(id="quiet-1", text="The library will open late on Thursdays this winter.", events=[])


def init(
    folder: FilePath = ".", *, schema: FilePath | None = None, sheet: Literal["csv", "xlsx"] = "csv"
) -> list[Path]:
    """Writes the example's schema and labels, or an empty sheet for your own schema. No file is replaced."""
    labels, starter = Path(folder, f"labels.{sheet}"), Path(folder, "schema.yaml")
    written = [labels] if schema else [starter, labels]
    for path in written:
        if path.exists():
            raise InputError(f"{path} exists already. Move it, or name another folder")
    formats.check_output(labels)
    if schema:
        write_table(labels, *layouts.label_sheet([], layouts.Contents(load_schema(schema))))
    else:
        write_text(starter, _GUIDE + read_text(EXAMPLE / "schema.yaml"))
        examples = [*formats.read_labels(EXAMPLE / "labels.jsonl"), _NO_EVENT]
        formats.write_documents(labels, examples, load_schema(starter))
    return written
