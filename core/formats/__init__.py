"""Reads labels and inputs in every supported format, and writes results."""

from pathlib import Path

from rolecall.core.documents import Document
from rolecall.core.formats.native import Absent
from rolecall.core.formats.outputs import SUFFIXES as OUTPUT_SUFFIXES
from rolecall.core.formats.outputs import check_output, to_dataframe, to_jsonl, write_documents
from rolecall.core.formats.records import read_documents
from rolecall.core.formats.schemas import read_schema

__all__ = [
    "OUTPUT_SUFFIXES",
    "check_output",
    "read_documents",
    "read_labels",
    "read_results",
    "read_schema",
    "to_dataframe",
    "to_jsonl",
    "write_documents",
]


def read_labels(*paths: Path) -> list[Document]:
    """Labelled documents, with every trigger and argument on exact offsets."""
    return read_documents(paths, Absent.REFUSE)


def read_results(*paths: Path) -> list[Document]:
    """Results to score. A value that is not in its text becomes an empty span, which counts as wrong."""
    return read_documents(paths, Absent.KEEP_EMPTY)
