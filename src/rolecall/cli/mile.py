"""`mile`: training the small model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rolecall.cli import options

if TYPE_CHECKING:
    from rolecall.graph.training import MileReport

app = typer.Typer(help="Train the small model that extracts with no LLM.", no_args_is_help=True)

Labels = Annotated[Path, Argument(help="Labelled documents.")]


@app.command()
def train(
    labels: Labels,
    schema: options.SchemaFile = None,
    preset: Annotated[
        str, Option(help="fast or accurate; or a baseline, plain-pointer or plain-generate.")
    ] = "fast",
    backbone: Annotated[str | None, Option(metavar="HUB_ID", help="The model to start from.")] = None,
    seed: Annotated[int | None, Option(help="Decides the split, the order and the new weights.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Train MILE into the project. A stopped run goes on where it was."""
    from rolecall.cli import display
    from rolecall.core.files import blame
    from rolecall.mile.settings import PRESETS, MileSettings

    if preset not in PRESETS:
        raise typer.BadParameter(f"the presets are {', '.join(PRESETS)}", param_hint="--preset")
    given = {key: value for key, value in {"backbone": backbone, "seed": seed}.items() if value is not None}
    with blame("--set"):
        pairs = dict(change.partition("=")[::2] for change in changes or [])
        settings = MileSettings.model_validate(PRESETS[preset].model_dump() | given | pairs)
    with options.open_project(project) as opened, display.live_progress() as on_progress:
        report = opened.train_mile(labels, settings, schema=schema, on_progress=on_progress)
    if as_json:
        display.print_json(report.training.model_dump(exclude={"held_out"}) | {"strategy": report.strategy})
    else:
        print_training(report)


@app.command()
def add(labels: Labels, project: options.ProjectDir = options.DEFAULT_PROJECT) -> None:
    """Add labels to MILE's instance database, with no training."""
    with options.open_project(project, must_exist=True) as opened:
        print(f"The database holds {opened.add_instances(labels)} events.", file=sys.stderr)


def print_training(report: "MileReport") -> None:
    from rolecall.cli.display import say, with_interval

    training = report.training
    say(f"MILE trained on {training.events} events in {training.seconds:.0f} s. {training.note}")
    if training.estimate:
        say(f"On events it had not learned from: Arg-C {with_interval(training.estimate)}")
    say(f"`extract` will use {report.strategy.best}: {report.strategy.why}.")
