"""`optimize`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from rolecall.cli import options
from rolecall.cli.mile import print_training
from rolecall.cli.rules import ChromaUrl

if TYPE_CHECKING:
    from rolecall.graph.optimize.report import OptimizeReport

_EXAMPLE_ROUNDS = 2
_RULES_SHOWN = 30


def optimize(
    labels: Annotated[
        Path | None, Argument(help="Labelled documents. By default, the bundled example.")
    ] = None,
    schema: options.SchemaFile = None,
    all_events_marked: options.AllEventsMarked = False,
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    writer_llm: Annotated[str | None, Option(metavar="SPEC", help="Another LLM, to write the rules.")] = None,
    writer_base_url: Annotated[str | None, Option(metavar="URL", help="The writer's address.")] = None,
    method: Annotated[Literal["default", "paper"], Option(help="paper is HERO as published.")] = "default",
    iterations: Annotated[
        int | None, Option(help="Rounds of refinement: 3, or 2 on the bundled example.")
    ] = None,
    examples: Annotated[
        int | None, Option(help="The most events of a type to learn from: 8, or 5 with paper.")
    ] = None,
    levels: Annotated[int, Option(help="1 writes semantics only, 2 adds validity, 3 adds span.")] = 3,
    random_instance: Annotated[
        bool, Option("--random-instance", help="Learn from a random instance.")
    ] = False,
    first_rules_only: Annotated[bool, Option("--first-rules-only", help="Do not refine.")] = False,
    seed: Annotated[int, Option(help="Decides which examples are used.")] = 0,
    no_mile: Annotated[bool, Option("--no-mile", help="Do not train the small model.")] = False,
    chroma_url: ChromaUrl = None,
    window: options.Window = None,
    context: options.Context = None,
    timeout: options.Timeout = None,
    concurrency: options.Concurrency = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Learn extraction rules from labelled examples."""
    from rolecall.cli import display
    from rolecall.core.files import blame
    from rolecall.graph.optimize.settings import OptimizeSettings
    from rolecall.sources import EXAMPLE

    if writer_base_url and not writer_llm:
        raise typer.BadParameter("--writer-base-url needs --writer-llm")
    rounds = _EXAMPLE_ROUNDS if iterations is None and labels is None else iterations
    with blame("options"):
        settings = OptimizeSettings(
            method=method,
            examples=examples,
            levels=levels,
            random_instance=random_instance,
            first_rules_only=first_rules_only,
            seed=seed,
            **({} if rounds is None else {"iterations": rounds}),
        )
    with options.open_project(project) as opened, display.live_progress() as on_progress:
        tuning = {
            "window": window,
            "context": context,
            "timeout": timeout,
            "concurrency": concurrency,
            "price": price,
        }
        report = opened.optimize(
            labels or EXAMPLE / "labels.jsonl",
            settings,
            schema=schema or (None if labels else EXAMPLE / "schema.yaml"),
            llm=options.chosen_llm(opened, llm, base_url=base_url, **tuning),
            writer_llm=options.chosen_llm(opened, writer_llm, base_url=writer_base_url),
            mile=not no_mile,
            all_events_marked=all_events_marked,
            chroma_url=chroma_url,
            max_tokens=max_tokens,
            max_cost=max_cost,
            on_progress=on_progress,
        )
    if as_json:
        display.print_json(report.model_dump(exclude={"mile": {"training": {"held_out"}}}))
    else:
        _print_report(report)
    for problem in report.problems:
        display.say(f"Failed: {problem}", stderr=True)
    if labels is None:
        where = "" if project == options.DEFAULT_PROJECT else f" --project {project}"
        display.say(
            f"Next: rolecall extract {os.path.relpath(EXAMPLE / 'reports.jsonl')}{where}", stderr=True
        )
    raise typer.Exit(1 if report.problems else 0)


def _print_report(report: "OptimizeReport") -> None:
    from rolecall.cli.display import print_rule, print_table, say, with_interval

    if report.repeated:
        say(f"Nothing has changed since run {report.run}, so this is its result.\n")
    for role in report.roles[:_RULES_SHOWN]:
        print_rule(f"{role.type} / {role.role}", role.rule)
    if len(report.roles) > _RULES_SHOWN:
        say(f"... and {len(report.roles) - _RULES_SHOWN} more, which `rules show` lists.")
    rows = ((r.type, r.role, r.labels, r.before, r.after) for r in report.roles)
    print_table(("Type", "Role", "Labels", "F1 before", "F1 after"), rows, text_columns=2)
    _print_change(report)
    gains = {
        "On the {} events it learned from": report.on_examples,
        "Checks alone, cross-validated on {} events": report.checks_cross_validated,
        "On {} events it had not learned from": report.held_out,
    }
    for title, gain in gains.items():
        if gain:
            before, after = with_interval(gain.before), with_interval(gain.after)
            say(f"{title.format(gain.events)}: Arg-C {before} -> {after}")
    if report.went_back:
        say(
            "This LLM scored higher without the sentences written in this run, so only the checks are kept. "
            "`rules show --history` has the sentences."
        )
    if report.no_estimate:
        say(f"No score on unseen events: {report.no_estimate}.")
    if report.mile:
        print_training(report.mile)
    say(str(report.usage))


def _print_change(report: "OptimizeReport") -> None:
    from rolecall.cli.display import say
    from rolecall.core.rules import plain

    changed = [role for role in report.roles if role.rule != role.first_rule]
    if not changed:
        say(f"No rule changed after the first round; {len(report.rejected)} drafts lowered the score.\n")
        return
    role = max(changed, key=lambda r: ((r.after or 0) - (r.before or 0), r.rule.prose != r.first_rule.prose))
    say(f"A rule that changed: {role.type} / {role.role}", "bold")
    before, after = plain(role.first_rule), plain(role.rule)
    for name in (name for name in after if before[name] != after[name]):
        for sign, value, style in (("-", before[name], "red"), ("+", after[name], "green")):
            say(
                f"{sign} {name:<10} {(value if isinstance(value, str) else ', '.join(value)) or '(none)'}",
                style,
            )
    say()
