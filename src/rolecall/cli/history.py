"""`trace` and `batch`: looking at a run, and feeding one that waits."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from rolecall.cli import options

batch = typer.Typer(help="Exchange files with a batch API or an offline GPU machine.", no_args_is_help=True)


def trace(
    run: Annotated[int | None, Argument(help="A run's number. By default, the latest.")] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """List the steps that a run's graph took."""
    from rolecall.cli.display import print_json, print_table, say

    with options.open_project(project, must_exist=True) as opened:
        steps = opened.trace(run)
    if as_json:
        return print_json(steps)
    say(f"Run {steps[0].run}" if steps else "The run has not finished a step yet.", "bold")
    rows = (
        (
            s.node,
            s.type,
            s.round,
            s.seconds,
            s.usage.calls,
            s.usage.prompt_tokens + s.usage.output_tokens,
            s.summary,
        )
        for s in steps
    )
    return print_table(("Node", "Type", "Round", "Seconds", "Calls", "Tokens", ""), rows, text_columns=2)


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
