"""Which spans of a document name the same thing, for coreference F1."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from rolecall.core.documents import Document
from rolecall.core.errors import InputError
from rolecall.core.files import blame, read_json_values
from rolecall.core.formats.tokenized import wikievents_entities
from rolecall.core.scoring import Identity
from rolecall.core.text import Range

KEY = "coreference"
_CLUSTERS = TypeAdapter(list[list[Range]])


def with_wikievents_clusters(documents: Sequence[Document], labels: Path, clusters: Path) -> list[Document]:
    """WikiEvents keeps its clusters in another file, as ids of the entities in the label file."""
    entities, found = {}, {}
    for origin, record in read_json_values(labels):
        with blame(f"{origin}: not in the WikiEvents format"):
            entities[record["doc_id"]] = wikievents_entities(record)
    for origin, record in read_json_values(clusters):
        with blame(origin):
            if (spans := entities.get(record["doc_key"])) is not None:
                found[record["doc_key"]] = [
                    [spans[n] for n in cluster if n in spans] for cluster in record["clusters"]
                ]
    if not found:
        raise InputError(f"{clusters}: none of its documents is in {labels}")
    return [d.model_copy(update={"fields": d.fields | {KEY: found.get(d.id, [])}}) for d in documents]


def cluster_identity(document: Document) -> Identity:
    """Spans of one cluster are the same. Any other span is only itself."""
    with blame(f"{document.origin}: {KEY}"):
        clusters = _CLUSTERS.validate_python(document.fields.get(KEY, []))
    numbers = {span: number for number, cluster in enumerate(clusters) for span in cluster}
    return lambda argument: numbers.get((argument.start, argument.end), (argument.start, argument.end))
