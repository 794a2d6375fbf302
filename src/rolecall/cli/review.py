"""`ui` and `audit`: checking and correcting results."""

import typer

app = typer.Typer()
