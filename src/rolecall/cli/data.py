"""`evaluate` and `convert`: the commands that need no project."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rolecall.cli import options

app = typer.Typer()


@app.command()
def evaluate(
    gold: Annotated[Path, Argument(help="The labels.")],
    predicted: Annotated[Path, Argument(metavar="PRED", help="The results.")],
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Other results, to compare with in pairs.")
    ] = None,
    head: Annotated[bool, Option("--head", help="Also score on head words. Needs the `head` extra.")] = False,
    coref: Annotated[
        Path | None, Option(metavar="FILE", help="WikiEvents clusters, to score on them too.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Score results against labels: Arg-I and Arg-C on exact offsets."""
    from rolecall import sources
    from rolecall.cli.display import print_json, print_table, say

    result = sources.evaluate(gold, predicted, against=against, head=head, coref=coref)
    if as_json:
        return print_json(result)
    for title, scores in (("Type", result.by_type), ("Role", result.by_role)):
        rows = ((name, s.gold, s.predicted, s.precision, s.recall, s.f1) for name, s in scores.items())
        print_table((title, "Labels", "Answers", "Precision", "Recall", "F1"), rows)
    say("Errors: " + ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in result.errors.items()))
    say(
        f"{result.events} events in {result.documents} documents. In the results, "
        f"{result.failed_documents} failed, {result.missing_documents} are missing, and "
        f"{result.unlabelled_documents} have no labels and are not scored."
    )
    lines = {"Arg-I": result.arg_i, "Arg-C": result.arg_c}
    for kind, lenient in (("Head", result.head), ("Coreference", result.coreference)):
        lines |= {f"{kind} Arg-I": lenient.arg_i, f"{kind} Arg-C": lenient.arg_c} if lenient else {}
    for name, score in lines.items():
        figures = f"precision {score.precision:.2f}, recall {score.recall:.2f}, F1 {score.f1:.2f}"
        say(f"{name}: {figures}{_interval(score.interval)}", "bold")
    if comparison := result.comparison:
        difference = f"{comparison.difference:+.2f}{_interval(comparison.interval)}"
        say(f"Against {against} (Arg-C {comparison.other.f1:.2f}): {difference}", "bold")
    return None


@app.command()
def convert(
    labels: Annotated[Path, Argument(metavar="INPUT", help="Labels in any supported format.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="A .jsonl file. By default, stdout.")] = None,
) -> None:
    """Rewrite labels as Rolecall's JSON Lines, with exact offsets."""
    from rolecall import sources
    from rolecall.core.formats import to_jsonl

    documents = sources.convert(labels, out)
    if out:
        print(f"Wrote {len(documents)} documents to {out}.", file=sys.stderr)
    else:
        sys.stdout.write(to_jsonl(documents))


def _interval(interval: tuple[float, float] | None) -> str:
    return f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
