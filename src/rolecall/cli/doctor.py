"""`doctor`."""

from typing import Annotated

import typer
from typer import Option

from rolecall.cli import options

_STYLES = {"ok": None, "warning": "yellow", "failed": "red"}


def doctor(
    llm: options.LlmSpec = None,
    base_url: options.BaseUrl = None,
    download: Annotated[
        bool, Option("--download", help="Fetch the missing models, for use offline.")
    ] = False,
    project: options.ProjectDir = options.DEFAULT_PROJECT,
    as_json: options.AsJson = False,
) -> None:
    """Check the machine, the models and the project, and say what to fix."""
    from rolecall.cli.display import print_json, say
    from rolecall.doctor import diagnose

    with options.open_project(project) as opened:
        named = options.chosen_llm(opened, llm, base_url=base_url)
    diagnosis = diagnose(project, llm=named, download=download)
    if as_json:
        print_json(diagnosis)
    for finding in [] if as_json else diagnosis.findings:
        say(f"{finding.status:<8} {finding.check}: {finding.detail}", _STYLES[finding.status])
        if finding.fix:
            say(f"{'':<8} Fix: {finding.fix}")
    raise typer.Exit(0 if diagnosis.ok else 1)
