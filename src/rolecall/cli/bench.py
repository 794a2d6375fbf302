"""`bench`: reproducing the figures in the docs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rolecall.cli import options

app = typer.Typer(help="Reproduce the figures in the docs.", no_args_is_help=True)


@app.command("mile")
def bench_mile(
    data: Annotated[Path, Option(metavar="DIR", help="The RAMS folder.")],
    system: Annotated[
        list[str] | None, Option(metavar="NAME", help="A system to run. Repeat for more.")
    ] = None,
    split: Annotated[str, Option(help="The file to score on, less its suffix.")] = "test",
    labels: Annotated[str | None, Option(metavar="NAME", help="The file to train on, in DIR.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Score only this many documents.")] = None,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the trained models here, and reuse them.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """F1, training time, speed and memory of MILE and its plain baselines."""
    from rolecall.cli import display
    from rolecall.evals import mile_bench
    from rolecall.graph.progress import Update

    with display.live_progress() as on_progress:
        rows = mile_bench.run(
            data,
            system or mile_bench.DEFAULT_SYSTEMS,
            split=split,
            labels=labels or mile_bench.LABELS,
            limit=limit,
            keep=keep,
            on_progress=lambda done, total, note: on_progress(Update("bench", note, done, total)),
        )
    if as_json:
        return display.print_json(rows)
    return display.print_table(
        (
            "System",
            "Through",
            "Arg-C",
            "Events",
            "Training s",
            "Training MB",
            "Predicted/s",
            "Events/s",
            "MB",
        ),
        (
            (
                r.system,
                r.through,
                display.with_interval(r.arg_c),
                r.events,
                r.training_seconds,
                r.training_peak_mb,
                r.predictions_per_second,
                r.events_per_second,
                r.peak_mb,
            )
            for r in rows
        ),
        text_columns=3,
    )
