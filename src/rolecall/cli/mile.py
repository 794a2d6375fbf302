"""`mile`: training the small model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from rolecall.cli import extract, options

if TYPE_CHECKING:
    from rolecall.graph.training import MileReport
    from rolecall.mile.settings import MileSettings

app = typer.Typer(help="Train the small model that extracts with no LLM.", no_args_is_help=True)

Labels = Annotated[Path, Argument(help="Labelled documents.")]
Preset = Annotated[str, Option(help="fast or accurate; or a baseline, plain-pointer or plain-generate.")]
BackboneId = Annotated[str | None, Option(metavar="HUB_ID", help="The model to start from.")]
Seed = Annotated[int | None, Option(help="Decides the split, the order and the new weights.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]


@app.command()
def train(
    labels: Labels,
    schema: options.SchemaFile = None,
    all_events_marked: options.AllEventsMarked = False,
    preset: Preset = "fast",
    backbone: BackboneId = None,
    seed: Seed = None,
    changes: Changes = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Train MILE and the event detector into the project. A stopped run goes on where it was."""
    from rolecall.cli import display

    settings = _settings(preset, changes, backbone=backbone, seed=seed)
    with options.open_project(project) as opened, display.live_progress() as on_progress:
        report = opened.train_mile(
            labels, settings, schema=schema, all_events_marked=all_events_marked, on_progress=on_progress
        )
    if as_json:
        display.print_json(_facts(report))
    else:
        print_training(report)


@app.command()
def distill(
    inputs: extract.Inputs,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="Your labels. By default, those that the project learned from."),
    ] = None,
    schema: options.SchemaFile = None,
    text_column: options.TextColumn = None,
    id_column: options.IdColumn = None,
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    concurrency: options.Concurrency = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    preset: Preset = "fast",
    backbone: BackboneId = None,
    seed: Seed = None,
    changes: Changes = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Have the LLM label documents, then train MILE on those and on your labels."""
    from rolecall.cli import display

    settings = _settings(preset, changes, backbone=backbone, seed=seed)
    with options.open_project(project) as opened, display.live_progress() as on_progress:
        report = opened.distill(
            inputs,
            settings,
            labels=labels,
            schema=schema,
            llm=options.chosen_llm(opened, llm, base_url=base_url, concurrency=concurrency, price=price),
            text_column=text_column,
            id_column=id_column,
            max_tokens=max_tokens,
            max_cost=max_cost,
            on_progress=on_progress,
        )
    if as_json:
        taught = {"documents": report.documents, "events": report.events, "failed": report.errors}
        display.print_json(_facts(report.mile) | {"llm_labelled": taught, "usage": report.usage})
    else:
        display.say(f"The LLM labelled {report.events} events in {report.documents} documents.")
        display.say(str(report.usage))
        print_training(report.mile)
    extract.print_failures(report.errors)
    raise typer.Exit(1 if report.errors else 0)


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
    say(f"The detector finds events of {len(report.detector.types)} types.")
    say(f"`extract` will use {report.strategy.best}: {report.strategy.why}.")


def _facts(report: "MileReport") -> dict[str, object]:
    return report.training.model_dump(exclude={"held_out"}) | {
        "detector": report.detector,
        "strategy": report.strategy,
    }


def _settings(preset: str, changes: list[str] | None, **named: object) -> "MileSettings":
    from rolecall.core.files import blame
    from rolecall.mile.settings import PRESETS, MileSettings

    if preset not in PRESETS:
        raise typer.BadParameter(f"the presets are {', '.join(PRESETS)}", param_hint="--preset")
    given = {key: value for key, value in named.items() if value is not None}
    if "backbone" in given:  # The preset's partner may not know the language that this one was chosen for.
        given["partner"] = ""
    with blame("--set"):
        pairs = dict(change.partition("=")[::2] for change in changes or [])
        return MileSettings.model_validate(PRESETS[preset].model_dump() | given | pairs)
