"""`init`, `evaluate` and `convert`: the commands that need no project."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from rolecall.cli import options

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Where the files go.")] = Path(),
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="Write only an empty sheet, with this schema's roles.")
    ] = None,
    sheet: Annotated[Literal["csv", "xlsx"], Option(help="The label sheet's format.")] = "csv",
) -> None:
    """Write a starter schema and label sheet, to edit into your own."""
    from rolecall import starter

    written = starter.init(folder, schema=schema, sheet=sheet)
    print(
        f"Wrote {' and '.join(map(str, written))}. Put in about five events of each type, then run:\n"
        + shlex.join(["rolecall", "optimize", str(written[-1]), "--schema", str(schema or written[0])]),
        file=sys.stderr,
    )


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
    """Score results against labels: triggers and arguments, on exact offsets."""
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
    lines = {"Trig-I": result.trig_i, "Trig-C": result.trig_c, "Arg-I": result.arg_i, "Arg-C": result.arg_c}
    if result.trig_c.f1 < 100:
        lines["Arg-C with any trigger"] = result.arg_c_any_trigger
    for kind, lenient in (("Head", result.head), ("Coreference", result.coreference)):
        lines |= {f"{kind} Arg-I": lenient.arg_i, f"{kind} Arg-C": lenient.arg_c} if lenient else {}
    for name, score in lines.items():
        figures = f"precision {score.precision:.2f}, recall {score.recall:.2f}, F1 {score.f1:.2f}"
        say(f"{name}: {figures}{_interval(score.interval)}", "bold")
    if error := result.calibration_error:
        say(f"Expected calibration error: {error.value:.3f}{_interval(error.interval, 3)}")
    if comparison := result.comparison:
        difference = f"{comparison.difference:+.2f}{_interval(comparison.interval)}"
        say(f"Against {against} (Arg-C {comparison.other.f1:.2f}): {difference}", "bold")
    return None


@app.command()
def convert(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Labels or results, in any supported format.")
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A .jsonl, .csv, .tsv, .xlsx, .parquet or .html file. By default, stdout."
        ),
    ] = None,
    schema: options.SchemaFile = None,
) -> None:
    """Rewrite labels or results in another format, with exact offsets."""
    from rolecall import sources
    from rolecall.core.formats import to_jsonl

    known = sources.load_schema(schema)
    documents = sources.convert(inputs, out, schema=known)
    if out:
        print(f"Wrote {len(documents)} documents to {out}.", file=sys.stderr)
    else:
        sys.stdout.write(to_jsonl(documents, known))


def _interval(interval: tuple[float, float] | None, places: int = 2) -> str:
    return f" (95% interval {interval[0]:.{places}f} to {interval[1]:.{places}f})" if interval else ""
