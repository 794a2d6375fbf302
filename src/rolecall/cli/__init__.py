"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import io
import sys

import typer

from rolecall.cli import (
    bench,
    data,
    doctor,
    explain,
    extract,
    history,
    mile,
    optimize,
    review,
    rules,
)
from rolecall.cli.interrupts import STOPPED

app = typer.Typer(
    help="Turn documents into a table of events, with rules learned from a few examples.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (optimize.optimize, extract.extract, history.trace, doctor.doctor):
    app.command()(command)
app.add_typer(explain.app)
app.add_typer(data.app)
app.add_typer(review.app)
app.add_typer(rules.app, name="rules")
app.add_typer(mile.app, name="mile")
app.add_typer(history.batch, name="batch")
app.add_typer(bench.app, name="bench")


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(arguments, prog_name="rolecall")
    except SystemExit as ended:
        if ended.code == 130:
            print(STOPPED, file=sys.stderr)
        raise
    except Exception as error:
        from rolecall.cli.display import printable
        from rolecall.core.errors import for_user

        if not (known := for_user(error)):
            raise
        print(printable(str(known) if known.exit_status == 3 else f"Error: {known}"), file=sys.stderr)
        sys.exit(known.exit_status)
