"""Prints the command reference. To refresh it: `.venv/bin/python scripts/cli_reference.py > docs/cli.md`."""

from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from rolecall.cli import app

_OPENING = """\
# Commands

This page is generated from `--help`, by `.venv/bin/python scripts/cli_reference.py > docs/cli.md`.
"""


def commands(command: Any, name: str = "rolecall") -> Iterator[tuple[str, Any]]:
    """Every command that is not a group, with its full name."""
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def reference() -> str:
    index, sections = ["| Command | Does |", "|---|---|"], []
    for name, command in commands(get_command(app)):
        short, summary = name.removeprefix("rolecall "), " ".join(command.help.partition("\n\n")[0].split())
        index.append(f"| [`{short}`](#{short.replace(' ', '-')}) | {summary} |")
        context = command.context_class(command, info_name=name, terminal_width=120, max_content_width=120)
        sections.append(f"## {short}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join([_OPENING, *index, "", *sections])


if __name__ == "__main__":
    print(reference(), end="")
