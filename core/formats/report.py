"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from rolecall.core.documents import Document, Event
from rolecall.core.files import replacing
from rolecall.core.formats import layouts
from rolecall.core.formats.table_files import as_text
from rolecall.core.text import Range

_TEMPLATE = Path(__file__).with_name("report.html")


class Piece(NamedTuple):
    text: str
    roles: list[str]
    is_trigger: bool


def write_report(path: Path, documents: Iterable[Document], contents: layouts.Contents) -> None:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    helpers = {"pieces": _pieces, "as_text": as_text, "layouts": layouts}
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(
            template.generate(title=path.stem, documents=documents, contents=contents, **helpers)
        )


def _pieces(text: str, passage: Range, event: Event) -> Iterator[Piece]:
    """The passage cut at every span's edge, so that spans may overlap."""
    low, high = passage
    spans = list(filter(None, [event.trigger, *event.arguments]))
    edges = {low, high, *(edge for span in spans for edge in (span.start, span.end) if low < edge < high)}
    for start, end in pairwise(sorted(edges)):
        roles = [argument.role for argument in event.arguments if argument.start <= start < argument.end]
        yield Piece(
            text[start:end], roles, bool(event.trigger and event.trigger.start <= start < event.trigger.end)
        )
