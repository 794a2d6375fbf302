"""What the API accepts as documents and schemas, and the calls that need no project."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rolecall.core import evaluation, formats
from rolecall.core.documents import Document
from rolecall.core.formats.native import Absent
from rolecall.core.schema import Schema

FilePath = str | PathLike[str]
Documents = FilePath | Iterable[FilePath | Document | Mapping[str, Any]]
"""A file, or any mix of files, documents and records in the JSON Lines format."""

EXAMPLE = Path(__file__).parent / "example"
"""The bundled example's folder: `labels.jsonl`, `schema.yaml` and `reports.jsonl`."""


def load_documents(source: Documents, absent: Absent) -> list[Document]:
    items = [source] if isinstance(source, str | PathLike | Document | Mapping) else source
    return formats.read_documents((Path(i) if isinstance(i, str | PathLike) else i for i in items), absent)


def load_schema(source: FilePath | Schema | None) -> Schema:
    return source if isinstance(source, Schema) else formats.read_schema(Path(source)) if source else Schema()


def convert(labels: Documents, out: FilePath | None = None) -> list[Document]:
    """Labels in any supported format as documents with exact offsets, written to `out` if given."""
    documents = load_documents(labels, Absent.REFUSE)
    documents = Schema().covering(documents).respell(documents)
    if out:
        formats.write_documents(Path(out), documents)
    return documents


def evaluate(
    gold: Documents, predicted: Documents, *, against: Documents | None = None
) -> evaluation.Evaluation:
    """Scores results on exact offsets. With `against`, also compares them with other results, in pairs."""
    labels = load_documents(gold, Absent.REFUSE)
    other = None if against is None else load_documents(against, Absent.KEEP_EMPTY)
    return evaluation.evaluate(labels, load_documents(predicted, Absent.KEEP_EMPTY), other)
