"""`extract`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from rolecall.cli import options

_FAILURES_SHOWN = 20


def extract(
    inputs: Annotated[
        list[Path], Argument(help="Documents whose events have a type and, if any, a trigger.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="A .jsonl file. By default, stdout.")] = None,
    using: Annotated[
        Literal["auto", "llm", "mile", "both"], Option("--with", help="auto is what validated best.")
    ] = "auto",
    schema: options.SchemaFile = None,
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
    """Fill in the arguments of events, with the project's rules or a schema alone."""
    from rolecall.cli import display
    from rolecall.core.formats import to_jsonl

    with options.open_project(project) as opened, display.live_progress() as on_progress:
        tuning = {
            "window": window,
            "context": context,
            "timeout": timeout,
            "concurrency": concurrency,
            "price": price,
        }
        result = opened.extract(
            inputs,
            out=out,
            using=using,
            schema=schema,
            llm=options.chosen_llm(opened, llm, base_url=base_url, **tuning),
            max_tokens=max_tokens,
            max_cost=max_cost,
            on_progress=on_progress,
        )
    failed = result.failed
    if not out:
        sys.stdout.write(to_jsonl(result.documents))
    elif as_json:
        counts = {"documents": len(result.documents), "failed": {d.id: d.error for d in failed}}
        display.print_json(dict(result) | counts)
    for document in failed[:_FAILURES_SHOWN]:
        display.say(f"Failed: {document.origin} ({document.id}): {document.error}", stderr=True)
    summary = f"{len(result.documents)} documents with {result.using}, {len(failed)} failed."
    display.say(f"{summary} {display.describe_usage(result.usage)}", stderr=True)
    raise typer.Exit(1 if failed else 0)
