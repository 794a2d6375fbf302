"""`extract`."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from rolecall.cli import options

if TYPE_CHECKING:
    from rolecall.extraction import Extraction
    from rolecall.graph.extract.estimate import Estimate

Inputs = Annotated[list[Path], Argument(help="Files, folders or globs of documents, or - for stdin.")]

_FAILURES_SHOWN = 50


def extract(
    inputs: Inputs,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A .xlsx, .csv, .tsv, .parquet, .html or .jsonl file. By default, stdout."
        ),
    ] = None,
    using: Annotated[
        Literal["auto", "llm", "mile", "both"], Option("--with", help="auto is what validated best.")
    ] = "auto",
    schema: options.SchemaFile = None,
    text_column: options.TextColumn = None,
    id_column: options.IdColumn = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only estimate the work, its tokens and its cost.")
    ] = False,
    engine: Annotated[
        Literal["local", "ray"], Option(help="ray spreads the work over processes or machines.")
    ] = "local",
    workers: Annotated[
        int | None, Option(min=1, help="Ray workers, each with its own models. By default 2.")
    ] = None,
    address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="A Ray cluster, or auto. By default one starts on this machine."),
    ] = None,
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    window: options.Window = None,
    context: options.Context = None,
    timeout: options.Timeout = None,
    concurrency: options.Concurrency = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: Annotated[
        bool, Option("--json", help="With --out, report tokens and failures as JSON.")
    ] = False,
) -> None:
    """Find the events in documents, and who and what took part in each."""
    from rolecall.cli import display
    from rolecall.extraction import Extraction
    from rolecall.graph.extract.ray_settings import Ray

    cluster = {name: value for name, value in {"workers": workers, "address": address}.items() if value}
    if cluster and engine != "ray":
        raise typer.BadParameter("it needs --engine ray", param_hint=f"--{next(iter(cluster))}")
    tuning = {
        "window": window,
        "context": context,
        "timeout": timeout,
        "concurrency": concurrency,
        "price": price,
    }
    with options.open_project(project) as opened, display.live_progress() as on_progress:
        job: dict[str, Any] = {
            "out": out,
            "using": using,
            "schema": schema,
            "llm": options.chosen_llm(opened, llm, base_url=base_url, **tuning),
            "text_column": text_column,
            "id_column": id_column,
            "on_progress": on_progress,
        }
        outcome = (
            opened.estimate(inputs, **job)
            if dry_run
            else opened.extract(
                inputs,
                engine=Ray.model_validate(cluster) if engine == "ray" else engine,
                max_tokens=max_tokens,
                max_cost=max_cost,
                **job,
            )
        )
    if isinstance(outcome, Extraction):
        _report(outcome, to_stdout=not out, as_json=as_json)
    elif as_json:
        display.print_json(outcome)
    else:
        _print_estimate(outcome)


def _report(result: "Extraction", *, to_stdout: bool, as_json: bool) -> None:
    from rolecall.cli import display
    from rolecall.core.formats import to_jsonl

    if to_stdout:
        sys.stdout.writelines(to_jsonl([document], result.schema) for document in result)
    elif as_json:
        facts = ("run", "using", "events", "reused", "usage", "usage_by_document")
        counts = {"documents": result.total, "failed": result.errors}
        display.print_json({name: getattr(result, name) for name in facts} | counts)
    print_failures(result.errors)
    reused = f" {result.reused} were done already." if result.reused else ""
    display.say(
        f"{result.total} documents with {result.using}, {len(result.errors)} failed.{reused} "
        f"{result.events} events. {result.usage}",
        stderr=True,
    )
    raise typer.Exit(1 if result.errors else 0)


def print_failures(errors: dict[str, str | None]) -> None:
    from rolecall.cli.display import say

    for name, cause in islice(errors.items(), _FAILURES_SHOWN):
        say(
            f"Failed: {cause}" if (cause or "").startswith(f"{name}:") else f"Failed: {name}: {cause}",
            stderr=True,
        )
    if len(errors) > _FAILURES_SHOWN:
        say(f"{len(errors) - _FAILURES_SHOWN} more failed. --json lists them all.", stderr=True)


def _print_estimate(estimate: "Estimate") -> None:
    from rolecall.cli.display import say

    say(
        f"{estimate.documents} documents: {estimate.to_do} to do, {estimate.reused} done already, "
        f"{len(estimate.unreadable)} unreadable."
    )
    print_failures(estimate.unreadable)
    guess = " (a guess, since the LLM has yet to find them)" if estimate.events_guessed else ""
    say(f"About {estimate.events:,} events{guess}, with {estimate.using}.")
    if estimate.llm is None:
        return say("No LLM is called: 0 tokens, and no cost.")
    cost = "the cost is unknown without --price IN OUT" if estimate.cost is None else f"${estimate.cost:,.4f}"
    return say(
        f"About {estimate.calls:,} calls to {estimate.llm}: {estimate.prompt_tokens:,} prompt tokens, "
        f"{estimate.output_tokens:,} output tokens, {cost}."
    )
