"""`rules`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rolecall.cli import options

app = typer.Typer(help="Read, change and share the project's rules.", no_args_is_help=True)

AnyType = Annotated[str | None, Argument(metavar="[TYPE]", help="An event type. By default, all.")]
AnyRole = Annotated[str | None, Argument(help="A role. By default, all.")]
OneType = Annotated[str, Argument(metavar="TYPE", help="An event type.")]
ChromaUrl = Annotated[
    str | None,
    Option(metavar="URL", help="A team's Chroma server, to share rules through. The project remembers it."),
]


@app.command()
def show(
    event_type: AnyType = None,
    role: AnyRole = None,
    history: Annotated[
        bool, Option("--history", help="Every version, with the errors that caused it.")
    ] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Print the rules with their scores."""
    from rolecall.cli.display import print_json, print_rule, say

    with options.open_project(project, must_exist=True) as opened:
        versions = (opened.rules.history if history else opened.rules.current)(event_type, role)
    if as_json:
        return print_json(versions)
    for v in versions:
        score = v.score is not None and f"F1 {v.score:.1f}"
        facts: list[object] = [f"v{v.version}", v.origin, v.model, score]
        facts += [v.parent and f"from v{v.parent}", not v.accepted and "rejected"] if history else []
        print_rule(f"{v.type} / {v.role}: {', '.join(str(fact) for fact in facts if fact)}", v.rule)
        for line in filter(None, v.feedback.splitlines() if history else []):
            say(f"  | {line}", "dim")
    return None


@app.command()
def export(
    event_type: AnyType = None,
    role: AnyRole = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, stdout.")] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Print the rules as YAML."""
    from rolecall.core.files import write_text

    with options.open_project(project, must_exist=True) as opened:
        text = opened.rules.export(event_type, role)
    if out:
        write_text(out, text)
    else:
        sys.stdout.write(text)


@app.command("import")
def import_rules(
    file: Annotated[Path, Argument(help="YAML, as `rules export` prints it.")],
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Add or replace rules from a file."""
    with options.open_project(project) as opened:
        print(f"Rules changed: {opened.rules.import_file(file)}", file=sys.stderr)


@app.command()
def edit(
    event_type: OneType,
    role: Annotated[str, Argument(help="A role.")],
    semantics: Annotated[str | None, Option(help="What the role means.")] = None,
    validity: Annotated[str | None, Option(help="When a candidate counts.")] = None,
    span: Annotated[str | None, Option(help="Where a value starts and ends.")] = None,
    checks: Annotated[str | None, Option(help="Checks, separated by commas. '' removes them all.")] = None,
    lock: Annotated[bool, Option("--lock", help="Also lock the rule.")] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Change one rule. With no new text, open it in $EDITOR."""
    given = {"semantics": semantics, "validity": validity, "span": span, "checks": checks}
    fields: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    with options.open_project(project) as opened:
        if not fields:
            from rolecall.cli.editor import edited

            fields = dict(edited(opened.rules.get(event_type, role)))
        changed = opened.rules.edit(event_type, role, **fields | ({"locked": True} if lock else {}))
    print(f"Rules changed: {changed}", file=sys.stderr)


@app.command()
def lock(
    event_type: OneType,
    role: AnyRole = None,
    unlock: Annotated[bool, Option("--unlock", help="Let the rule change again.")] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Keep a rule and its checks as they are."""
    with options.open_project(project, must_exist=True) as opened:
        count = opened.rules.lock(event_type, role, locked=not unlock)
    print(f"Rules {'unlocked' if unlock else 'locked'}: {count}", file=sys.stderr)


@app.command()
def diff(
    event_type: AnyType = None,
    role: AnyRole = None,
    since: Annotated[
        int | None, Option(metavar="VERSION", help="Compare with the rules at this version.")
    ] = None,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Show what each rule's latest run or edit changed."""
    from rolecall.cli.display import say

    with options.open_project(project, must_exist=True) as opened:
        for line in opened.rules.diff(event_type, role, since=since).splitlines():
            say(line, {"+": "green", "-": "red"}.get(line[:1]))


@app.command()
def search(
    query: Annotated[str, Argument(help="Words for what the rule is about.")],
    limit: Annotated[int, Option(min=1, help="How many rules to list.")] = 5,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Find rules by meaning."""
    from rolecall.cli.display import print_json, print_rule

    with options.open_project(project, must_exist=True) as opened:
        matches = opened.rules.search(query, limit)
    if as_json:
        return print_json(matches)
    for match in matches:
        whose = ", from the team" if match.from_team else ""
        print_rule(f"{match.type} / {match.role}: similarity {match.similarity:.2f}{whose}", match.rule)
    return None


@app.command()
def share(
    chroma_url: ChromaUrl = None,
    stop: Annotated[bool, Option("--stop", help="Withdraw the rules, and forget the server.")] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
) -> None:
    """Put the current rules in a team's Chroma server."""
    if stop and chroma_url:
        raise typer.BadParameter("--stop takes no --chroma-url")
    with options.open_project(project, must_exist=True) as opened:
        if stop:
            opened.rules.stop_sharing()
        print(f"Rules shared: {0 if stop else opened.rules.share(chroma_url)}", file=sys.stderr)
