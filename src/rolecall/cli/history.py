"""`trace` and `batch`: looking at a run, and feeding one that waits."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from rolecall.cli import options

batch = typer.Typer(help="Exchange files with a batch API or an offline GPU machine.", no_args_is_help=True)


def trace(
    run: Annotated[int | None, Argument(help="A run's number. By default, the latest.")] = None,
    full: Annotated[bool, Option("--full", help="Do not shorten inputs, outputs and tool results.")] = False,
    prompts: Annotated[bool, Option("--prompts", help="Add every prompt and reply.")] = False,
    runs: Annotated[bool, Option("--runs", help="List the runs instead.")] = False,
    mermaid: Annotated[
        Literal["optimize", "extract"] | None, Option(help="Print this graph as Mermaid instead.")
    ] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Show the steps that a run's graph took, with their input, output, time and tokens."""
    from rolecall.cli import display
    from rolecall.cli.trace_tree import tree

    if mermaid:
        from rolecall.graph import diagrams

        return print(diagrams.mermaid(mermaid))
    with options.open_project(project, must_exist=True) as opened:
        if runs:
            found = opened.runs()
            rows = (
                (r.id, r.kind, r.status, r.started, r.usage.calls, r.usage.tokens, r.settings.get("llm"))
                for r in found
            )
            headers = ("Run", "Kind", "Status", "Started (UTC)", "Calls", "Tokens", "")
            return (
                display.print_json(found) if as_json else display.print_table(headers, rows, text_columns=4)
            )
        steps = opened.trace(run, prompts=prompts)
    if as_json:
        return display.print_json(steps)
    return (
        display.print_tree(tree(steps, full=full))
        if steps
        else display.say("The run has finished no step yet.")
    )


@batch.command("import")
def import_answers(
    file: Annotated[Path, Argument(help="Answers in OpenAI's Batch output format.")],
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Take in a batch's answers. Then run the command that asked for them again."""
    from rolecall.cli.display import print_json, say

    with options.open_project(project, must_exist=True) as opened:
        result = opened.import_batch(file)
    if as_json:
        return print_json(result)
    again = f" {result.errors} came back as errors, and will be asked for again." if result.errors else ""
    return say(f"Imported {result.imported} answers.{again}")
