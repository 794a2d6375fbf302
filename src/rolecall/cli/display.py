"""What commands print: data to stdout, progress to stderr. Users' text is never read as markup."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pydantic_core import to_json
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.tree import Tree

from rolecall.cli.interrupts import stopping_at_once
from rolecall.core.rules import Rule, rule_lines
from rolecall.core.scoring import Score
from rolecall.graph.progress import OnProgress, Update

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BARS = 12


def printable(text: str) -> str:
    return _CONTROL.sub("�", text)


def say(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    _console(stderr).print(printable(text), style=style, soft_wrap=True)


def print_json(value: object) -> None:
    print(to_json(value, indent=2).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Columns after the first `text_columns` hold numbers, except a last one with a blank header."""
    columns = (
        Column(header, justify="left" if position < text_columns or not header else "right", overflow="fold")
        for position, header in enumerate(headers)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        cells = (
            "-" if cell is None else f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row
        )
        table.add_row(*(printable(cell) for cell in cells))
    _console(False).print(table)


def print_tree(tree: Tree) -> None:
    _console(False).print(tree)


def print_rule(title: str, rule: Rule) -> None:
    say(title + (" (locked)" if rule.locked else ""), "bold")
    for line in rule_lines(rule):
        say(line)


def with_interval(score: Score) -> str:
    interval = score.interval and f"95% interval {score.interval[0]:.1f} to {score.interval[1]:.1f}"
    return f"{score.f1:.1f} ({interval or 'too few documents for an interval'})"


@contextmanager
def live_progress() -> Iterator[OnProgress]:
    """Bars on a terminal, and a line for each finished step everywhere."""
    bars = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=_console(True),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}

    def note(text: str) -> None:
        bars.console.print(printable(text), style="dim", soft_wrap=True)

    def show(update: Update) -> None:
        text = f"{update.task}: {update.note}" if update.task else update.note
        tenth = update.total and update.total >= 20 and update.done % (update.total // 10) == 0
        if update.is_result:
            return note(text)
        if tenth and not bars.console.is_terminal:
            note(f"{text}: {update.done}/{update.total}")
        if update.task not in tasks:
            tasks[update.task] = bars.add_task(text, total=None, visible=len(tasks) < _BARS)
        if not update.done:
            bars.reset(tasks[update.task])
        return bars.update(
            tasks[update.task], description=text, completed=update.done, total=update.total or 1
        )

    handler = logging.Handler()
    handler.emit = lambda record: note(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("rolecall").addHandler(handler)
    try:
        with stopping_at_once(bars.stop), bars:
            yield show
    finally:
        logging.getLogger("rolecall").removeHandler(handler)


def _console(stderr: bool) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if is_terminal else 200
    )
