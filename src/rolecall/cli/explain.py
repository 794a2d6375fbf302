"""`why` and `chat`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Argument, Option

from rolecall.cli import options

app = typer.Typer()


@app.command()
def why(
    document: Annotated[str, Argument(metavar="DOC_ID")],
    role: str,
    event: Annotated[
        int | None, Option(help="One event, counted from 0. By default, all with the role.")
    ] = None,
    run: Annotated[int | None, Option(help="By default, the latest that extracted the document.")] = None,
    test: Annotated[bool, Option("--test", help="Read it again without each part of the rule.")] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Explain a role's values, or why it has none, from the run log."""
    from rolecall.cli.display import print_json, say
    from rolecall.tools.explanation_text import in_words

    with options.open_project(project, must_exist=True) as opened:
        explanations = opened.why(document, role, event=event, run=run, test=test)
    return print_json(explanations) if as_json else say("\n\n".join(map(in_words, explanations)))


@app.command()
def chat(
    question: Annotated[str | None, Argument(help="One question. Without it, a conversation.")] = None,
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Ask about results, rules and runs. The LLM picks a look-up, and the record answers."""
    from rolecall.cli.display import print_json, say

    lines = _lines()
    with (
        options.open_project(project, must_exist=True) as opened,
        opened.chat(options.chosen_llm(opened, llm, base_url=base_url)) as conversation,
    ):
        show = print_json if as_json else lambda answer: say(answer.text + "\n")
        for asked in [question] if question else lines:
            show(answer := conversation.ask(asked))
            if answer.proposal:
                say("Make this change? Answer yes or no.", stderr=True)
                agreed = next(lines, "").lower() in ("y", "yes")
                show(conversation.confirm() if agreed else conversation.decline())


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip().lower() in ("exit", "quit"):
            return
        if line.strip():
            yield line.strip()
