"""What the API accepts as documents and schemas, and the calls that need no project."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rolecall.core import evaluation, formats
from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.formats import coreference
from rolecall.core.formats.columns import Columns
from rolecall.core.formats.inputs import Inputs
from rolecall.core.formats.native import Absent
from rolecall.core.formats.records import Source
from rolecall.core.schema import Schema
from rolecall.evals.heads import head_identities

FilePath = str | PathLike[str]
Documents = FilePath | Iterable[FilePath | Document | Mapping[str, Any]]
"""A file, folder or glob, or any mix of those, documents and records in the JSON Lines format."""

EXAMPLE = Path(__file__).parent / "example"
"""The bundled example's folder: `labels.jsonl`, `schema.yaml` and `reports.jsonl`."""


def _sources(source: Documents) -> Iterator[Source]:
    items = [source] if isinstance(source, str | PathLike | Document | Mapping) else source
    return (Path(item) if isinstance(item, str | PathLike) else item for item in items)


def load_documents(source: Documents, absent: Absent) -> list[Document]:
    return formats.read_documents(_sources(source), absent)


def open_inputs(
    source: Documents,
    *,
    text_column: str | None = None,
    id_column: str | None = None,
    exclude: Iterable[FilePath | None] = (),
) -> Inputs:
    """Documents to extract from, read as they are needed. `-` is standard input.

    Nothing in `exclude` is read from a folder or a glob.
    """
    excluded = [Path(path) for path in exclude if path]
    return Inputs(_sources(source), Columns(text_column, id_column), excluded)


def load_schema(source: FilePath | Schema | None) -> Schema:
    return source if isinstance(source, Schema) else formats.read_schema(Path(source)) if source else Schema()


def convert(
    labels: Documents, out: FilePath | None = None, *, schema: FilePath | Schema | None = None
) -> list[Document]:
    """Labels or results in any format as documents with exact offsets, written to `out` if given."""
    if out:
        formats.check_output(Path(out))
    documents = load_documents(labels, Absent.REFUSE)
    covering = load_schema(schema).covering(documents)
    documents = covering.respell(documents)
    if out:
        formats.write_documents(Path(out), documents, covering)
    return documents


def evaluate(
    gold: Documents,
    predicted: Documents,
    *,
    against: Documents | None = None,
    head: bool = False,
    coref: FilePath | None = None,
) -> evaluation.Evaluation:
    """Scores results on exact offsets.

    `against` adds a paired comparison with other results, and `head` adds Head F1. Coreference F1 is added
    if the labels have a `coreference` key, or if `coref` is the WikiEvents cluster file that goes with them.
    """
    labels, results = load_documents(gold, Absent.REFUSE), load_documents(predicted, Absent.KEEP_EMPTY)
    labels = [document for document in labels if document.events is not None]
    if not labels:
        raise InputError(
            f"{gold if isinstance(gold, str | PathLike) else 'labels'}: no document has `events`"
        )
    if coref:
        if not isinstance(gold, str | PathLike):
            raise InputError("A cluster file goes with one WikiEvents label file")
        labels = coreference.with_wikievents_clusters(labels, Path(gold), Path(coref))
    other = None if against is None else load_documents(against, Absent.KEEP_EMPTY)
    scores = evaluation.evaluate(labels, results, other)
    if head:
        scores.head = evaluation.lenient(evaluation.align(labels, results), head_identities(labels))
    if any(coreference.KEY in document.fields for document in labels):
        clusters = [coreference.cluster_identity(document) for document in labels]
        scores.coreference = evaluation.lenient(evaluation.align(labels, results), clusters)
    return scores
