"""`ui`, `audit` and `review`: checking and correcting results."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rolecall.cli import options

if TYPE_CHECKING:
    from rolecall.review.audit import Audit, AuditReport

app = typer.Typer()
review = typer.Typer(help="Use the corrections made in `ui`.", no_args_is_help=True)
app.add_typer(review, name="review")


@app.command()
def ui(
    inputs: Annotated[list[Path] | None, Argument(help="Documents to add for labelling.")] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    schema: options.SchemaFile = None,
    text_column: options.TextColumn = None,
    id_column: options.IdColumn = None,
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    port: Annotated[int, Option(min=0, max=65535, help="By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Review, correct and label documents on a local page."""
    import os
    import sys
    import webbrowser

    from rolecall.cli.display import say
    from rolecall.core.errors import InputError
    from rolecall.sources import load_schema, open_inputs
    from rolecall.ui.server import PageServer

    with options.open_project(project) as opened:
        types, named = load_schema(schema), options.chosen_llm(opened, llm, base_url=base_url)
        if not (opened.exists or types.types):
            raise InputError(
                f"{project}: no project here. Give --project, or begin one with `ui INPUT --schema FILE`"
            )
        documents = inputs and open_inputs(
            inputs, text_column=text_column, id_column=id_column, exclude=[project]
        )
        if added := opened.review.add(documents or (), schema=types, llm=named):
            say(f"Added {added:,} documents.", stderr=True)
        server = PageServer(opened, port)
        print(server.link, flush=True)
        say("The link lets anyone on this machine read and change the project. Ctrl+C stops.", stderr=True)
        # With no display, a text browser would take over the terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(server.one_time_link())
        with suppress(KeyboardInterrupt):
            server.run()


@app.command()
def audit(
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    size: Annotated[int | None, Option(help="How many values to draw. By default 100.")] = None,
    seed: Annotated[int | None, Option(help="The same seed draws the same values.")] = None,
    new: Annotated[bool, Option("--new", help="Draw another sample.")] = False,
    sheet: Annotated[
        Path | None,
        Option(metavar="FILE", help="Check in a .csv or .xlsx: writes it, or reads it if it is there."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Check a random sample of extracted values, and report their precision. It goes on where it was."""
    from rolecall.cli.display import print_json, say
    from rolecall.core.errors import InputError
    from rolecall.review import audit_sheet

    if sheet:
        audit_sheet.check_name(sheet)
    if new and sheet and sheet.exists():
        raise InputError(
            f"{sheet} is there already, and may hold answers. Name another file for a new sample"
        )
    with options.open_project(project, must_exist=True) as opened:
        sample = opened.review.audit(size, seed=seed, new=new)
        if sheet and sheet.exists():
            sample.read_sheet(sheet)
        elif sheet:
            sample.write_sheet(sheet)
            say(f"Write yes or no under `correct` in {sheet}, then run `audit --sheet` on it.", stderr=True)
        elif not as_json:
            _ask(sample)
        report = sample.report()
    print_json(report) if as_json else _print_audit(report)


@review.command()
def export(
    out: Annotated[Path, Argument(help="The file to write. Its suffix names the format.")],
    labels: Annotated[bool, Option("--labels", help="Write the labels, not the results.")] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Write every document's latest result, with its corrections."""
    with options.open_project(project, must_exist=True) as opened:
        opened.review.export(out, labels=labels)


@review.command()
def learn(
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    mile: Annotated[
        bool | None, Option(help="Train the small model too. By default, if the project uses it.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=0, help="Extract only this many again, the least certain.")
    ] = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn from the labels and corrections, then extract the open documents again."""
    from rolecall.cli import display

    with options.open_project(project, must_exist=True) as opened, display.live_progress() as on_progress:
        outcome = opened.review.learn(
            mile=mile, limit=limit, max_tokens=max_tokens, max_cost=max_cost, on_progress=on_progress
        )
    if as_json:
        display.print_json(outcome.model_dump(exclude={"report": {"mile": {"training": {"held_out"}}}}))
    else:
        gain = outcome.report.on_examples
        before, after = display.with_interval(gain.before), display.with_interval(gain.after)
        display.say(f"On the {gain.events} events it learned from: Arg-C {before} -> {after}")
        display.say(
            f"Extracted {outcome.extracted:,} documents again: "
            f"{outcome.changed:,} changed, {outcome.failed:,} failed."
        )
    for problem in outcome.report.problems:
        display.say(f"Failed: {problem}", stderr=True)
    raise typer.Exit(1 if outcome.report.problems or outcome.failed else 0)


def _ask(sample: "Audit") -> None:
    from rolecall.cli.display import say
    from rolecall.review.audit_sheet import context

    items = sample.items()
    with suppress(typer.Abort):
        for item in (item for item in items if item.correct is None):
            say(f"\n{item.number} of {len(items)}: {item.document}", "dim", stderr=True)
            say(context(item), stderr=True)
            say(
                f'Is "{item.value.text}" the {item.value.role} of this {item.type} event?',
                "bold",
                stderr=True,
            )
            answer = ""
            while answer not in ("y", "n", "q"):
                answer = typer.prompt("y, n, or q to stop", err=True).strip().lower()[:1]
            if answer == "q":
                return
            sample.mark(item.number, answer == "y")


def _print_audit(report: "AuditReport") -> None:
    from rolecall.cli.display import say

    if report.interval:
        low, high = report.interval
        say(f"Precision {report.precision:.1f} (95% interval {low:.1f} to {high:.1f})", "bold")
    say(
        f"{report.correct} right of {report.checked} checked, from a sample of {report.size} among "
        f"{report.population:,} values (seed {report.seed})."
    )
    if report.checked < report.size:
        say(f"{report.size - report.checked} are left. Run `audit` again to go on.", stderr=True)
    if report.outdated:
        say(
            "Something has been extracted since the draw. `audit --new` samples today's results.", stderr=True
        )
