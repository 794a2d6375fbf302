"""`bench`: reproducing the figures in the docs."""

import sys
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


@app.command("hero")
def bench_hero(
    data: Annotated[Path, Option(metavar="DIR", help="The RAMS folder.")],
    llm: Annotated[str, Option(metavar="SPEC", help="The LLM, as for `optimize`.")] = "local",
    base_url: options.BaseUrl = None,
    system: Annotated[list[str] | None, Option(metavar="NAME", help="A row to run. Repeat for more.")] = None,
    labels: Annotated[
        str, Option(metavar="NAME", help="The file to learn from, in DIR.")
    ] = "slice_train.textee.jsonl",
    split: Annotated[str, Option(help="The file to score on, less its suffix.")] = "slice_test",
    limit: Annotated[int | None, Option(min=1, help="Score this many events, spread over the types.")] = None,
    slow_types: Annotated[
        int | None, Option(min=1, help="Types for the rows that reason aloud: 2 with local, else all.")
    ] = None,
    keep: Annotated[Path, Option(metavar="DIR", help="Where a stopped run keeps its work.")] = Path(
        "rolecall-bench"
    ),
    as_json: options.AsJson = False,
) -> None:
    """The rows of HERO's Tables 1 and 2, beside the default method."""
    from rolecall.agents.llm.providers import Llm
    from rolecall.cli import display
    from rolecall.core.documents import Document
    from rolecall.core.files import blame
    from rolecall.core.fingerprint import fingerprint
    from rolecall.core.formats import read_labels
    from rolecall.evals import hero_bench

    with blame("--llm"):
        chosen = Llm(spec=llm, base_url=base_url)

    def learn_and_extract(task: hero_bench.Task) -> list[Document]:
        with options.open_project(task.folder) as project:
            if task.settings and not project.rules.current():
                project.optimize(
                    task.labels,
                    task.settings,
                    schema=task.schema,
                    llm=chosen,
                    mile=False,
                    on_progress=on_progress,
                )
            return list(
                project.extract(
                    task.events, using="llm", schema=task.schema, llm=chosen, on_progress=on_progress
                ).documents
            )

    with display.live_progress() as on_progress:
        rows = hero_bench.run(
            read_labels(data / labels),
            read_labels(data / f"{split}.jsonlines"),
            learn_and_extract,
            keep / f"hero-{fingerprint(chosen.identity)[:8]}",
            systems=system or list(hero_bench.SYSTEMS),
            limit=limit,
            slow_types=slow_types or (2 if chosen.provider == "local" else None),
        )
    if as_json:
        return display.print_json(rows)
    headers = (
        "System",
        "Arg-C",
        "String match",
        "Arg-I",
        "Types",
        "Events",
        "Failed",
        "Prompt",
        "Output",
        "Optimizer",
    )
    cells = (
        (
            r.system,
            *map(display.with_interval, (r.arg_c, r.string_match)),
            r.arg_i.f1,
            r.types,
            r.events,
            r.failed,
            r.prompt_tokens,
            r.output_tokens,
            r.optimizer_tokens,
        )
        for r in rows
    )
    return display.print_table(headers, cells, text_columns=3)


@app.command("peers")
def bench_peers(
    data: Annotated[Path, Option(metavar="DIR", help="The RAMS folder.")],
    llm: Annotated[
        str, Option(metavar="SPEC", help="The LLM, as for `optimize`. local runs behind llama-server.")
    ] = "local",
    base_url: options.BaseUrl = None,
    systems: Annotated[
        str | None,
        Option(metavar="A,B", help="Some of rolecall, rolecall-auto, langextract, dspy, paper and gepa."),
    ] = None,
    split: Annotated[str, Option(help="The file to score on, less its suffix.")] = "slice_test",
    limit: Annotated[int | None, Option(min=1, help="Score this many events, spread over the types.")] = None,
    types: Annotated[int | None, Option(min=1, help="Use only this many types, the commonest.")] = None,
    slow_types: Annotated[
        int | None, Option(min=1, help="Types for paper and gepa: 2 with local, else all.")
    ] = None,
    keep: Annotated[Path, Option(metavar="DIR", help="Where a stopped run keeps its work.")] = Path(
        "rolecall-bench"
    ),
    as_json: options.AsJson = False,
) -> None:
    """F1, time and tokens beside LangExtract and DSPy, on one model, server and scorer."""
    from contextlib import redirect_stdout

    from rolecall.agents.llm.providers import Llm
    from rolecall.cli import display
    from rolecall.cli.bench_systems import OURS
    from rolecall.core.files import blame
    from rolecall.core.formats import read_labels
    from rolecall.evals.peers import comparison, serving

    is_local = llm.partition(":")[0].lower() == "local"
    with blame("--llm"):
        chosen = Llm(spec=llm, base_url=None if is_local else base_url)
        if is_local and base_url:
            chosen = serving.at_address(chosen, base_url)
    # The peers print as they work.
    with display.live_progress() as on_progress, redirect_stdout(sys.stderr):
        rows = comparison.run(
            read_labels(data / "slice_train.textee.jsonl"),
            read_labels(data / f"{split}.jsonlines"),
            chosen,
            OURS,
            keep,
            systems=[name.strip() for name in systems.split(",")] if systems else comparison.SYSTEMS,
            limit=limit,
            types=types,
            slow_types=slow_types or (2 if is_local else None),
            on_progress=on_progress,
        )
    if as_json:
        return display.print_json(rows)
    counts = ("Types", "Events", "Failed", "Seconds", "Prompt", "Uncached", "Output", "Optimizer")
    cells = (
        (
            f"{r.system} {r.version}",
            f"{r.f1:.1f}" + (" ({:.1f} to {:.1f})".format(*r.f1_interval) if r.f1_interval else ""),
            r.types,
            r.events,
            r.failed,
            f"{r.seconds_per_event:.3f}",
            r.prompt_tokens / r.events,
            (r.prompt_tokens - r.cached_tokens) / r.events,
            r.output_tokens / r.events,
            r.optimizer_tokens,
        )
        for r in rows
    )
    display.print_table(("System", "Arg-C", *counts), cells, text_columns=2)
    return display.say(
        "Seconds and tokens, but the optimizer's, are for one event. Compare rows with the same types."
    )


@app.command("concurrency")
def bench_concurrency(
    events: Annotated[int, Option(min=1, help="Events to extract.")] = 1000,
    concurrency: Annotated[int, Option(min=1, help="Requests in flight at once.")] = 32,
    delay: Annotated[float, Option(min=0.001, help="Seconds that the server takes a call.")] = 1,
    as_json: options.AsJson = False,
) -> None:
    """The time of `extract` beside the ideal, against a loopback server with a fixed delay."""
    from rolecall.cli import display
    from rolecall.evals.peers.concurrency import run

    result = run(events, concurrency, delay)
    if as_json:
        return display.print_json(result)
    return display.say(
        f"{result.events} events in {result.seconds:.1f} s: {result.ratio:.2f} times the ideal "
        f"{result.ideal_seconds:.1f} s."
    )


@app.command("chat")
def bench_chat(
    project: options.ProjectDir = options.DEFAULT_PROJECT, as_json: options.AsJson = False
) -> None:
    """Twenty questions, for a project that has learned and extracted the bundled example."""
    from contextlib import closing

    from rolecall.cli import display
    from rolecall.evals import chat_bench
    from rolecall.graph.progress import counter
    from rolecall.memory.record import Record

    with (
        options.open_project(project, must_exist=True) as opened,
        closing(Record(project)) as record,
        display.live_progress() as on_progress,
    ):
        rows = chat_bench.run(
            record, opened.llm, counter(on_progress, "chat", "asking", len(chat_bench.QUESTIONS))
        )
    if as_json:
        return display.print_json(rows)
    cells = ((r.question, r.tool, "right" if r.right else "wrong", r.seconds) for r in rows)
    display.print_table(("Question", "Look-up", "Answer", "Seconds"), cells, text_columns=3)
    return display.say(f"{sum(row.right for row in rows)} of {len(rows)} right.")
