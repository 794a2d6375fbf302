"""An audit's sample as a spreadsheet, for someone to fill in."""

from collections.abc import Sequence
from pathlib import Path

from rolecall.core.errors import InputError
from rolecall.core.fingerprint import fingerprint
from rolecall.core.formats import tables
from rolecall.core.formats.table_files import write_table
from rolecall.core.text import sentence_around
from rolecall.memory.audits import AuditItem

_HEADER = ["correct", "value", "role", "type", "trigger", "context", "document", "item"]
_ANSWERS = dict.fromkeys(("yes", "y", "1", "true", "right"), True) | dict.fromkeys(
    ("no", "n", "0", "false", "wrong"), False
)
_WRITTEN = {True: "yes", False: "no", None: None}


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{path}: the sheet's name must end in .csv or .xlsx")


def context(item: AuditItem) -> str:
    """The sentences of the value, in [[brackets]], and of the trigger, in <<angles>>."""
    spans = [(item.value, "[[", "]]"), *([(item.trigger, "<<", ">>")] if item.trigger else [])]
    first, *rest = sorted(sentence_around(item.text, span) for span, *_ in spans)
    ranges = [(first[0], max(first[1], rest[0][1]))] if rest and rest[0][0] <= first[1] else [first, *rest]
    letters = list(item.text)
    for span, opening, closing in spans:
        letters[span.start] = opening + letters[span.start]
        letters[span.end - 1] += closing
    return " … ".join(" ".join("".join(letters[start:end]).split()) for start, end in ranges)


def write(path: Path, items: Sequence[AuditItem]) -> None:
    check_name(path)
    rows = (
        [
            _WRITTEN[item.correct],
            item.value.text,
            item.value.role,
            item.type,
            item.trigger.text if item.trigger else None,
            context(item),
            item.document,
            _key(item),
        ]
        for item in items
    )
    write_table(path, dict.fromkeys(_HEADER, str), rows)


def read(path: Path, items: Sequence[AuditItem]) -> dict[int, bool]:
    """The answers by item number. Rows may be in any order, and blank ones are left for later."""
    check_name(path)
    numbers, answers = {_key(item): item.number for item in items}, {}
    wanted = "an audit sheet has the columns `correct` and `item`"
    for origin, cells in tables.read_table(path, lambda names: {"correct", "item"} <= set(names), wanted):
        if cells["item"] not in numbers:
            raise InputError(f"{origin}: this row is not from the project's latest audit")
        if cells["correct"] is not None:
            written = str(cells["correct"]).strip().lower()
            if written not in _ANSWERS:
                raise InputError(f"{origin}: write yes or no under `correct`, not {cells['correct']!r}")
            answers[numbers[cells["item"]]] = _ANSWERS[written]
    return answers


def _key(item: AuditItem) -> str:
    """Ties a row to its value, in a form that a spreadsheet does not take for a number or a date."""
    return f"item-{item.number}-{fingerprint(item.document, item.run, item.trigger, item.value)[:8]}"
