"""The examples in the README and the manual are right."""

import io
import json
import re
import runpy

import pytest
import yaml
from typer.main import get_command

import rolecall
from rolecall.cli import app
from rolecall.core.rules import from_yaml

from .pages import PAGES, ROOT, Command, blocks, commands

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def runs(block):
    return block.runs and (block.language == "python" or any(command.runs for command in commands(block)))


def resolved(words):
    """The command that these words name, and the words that are left."""
    command, words = get_command(app), list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command = command.commands[words.pop(0)]
    return command, words


def assert_options_exist(example):
    command, _ = resolved(example.words)
    known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(example.words))) <= known, example.line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(runs, blocks(page)))], ids=lambda p: p.name
)
def test_the_examples_run_in_order(page, workplace, cli, monkeypatch):
    names = {"rolecall": rolecall}
    for block in filter(runs, blocks(page)):
        if block.language == "python":
            exec(compile(block.text, page.name, "exec"), names)
        for command in (command for command in commands(block) if command.runs):
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
            outcome = cli(*command.words)
            assert outcome.status == 0, f"{command.line}\n{outcome.out}{outcome.err}"


@every_page
def test_every_command_line_fits_the_real_commands(page):
    for example in (command for block in blocks(page) for command in commands(block)):
        assert_options_exist(example)
        if not (example.is_synopsis or "--help" in example.words):
            command, rest = resolved(example.words)
            command.make_context("rolecall", rest)
    for line in re.findall(r"(?<!`)`rolecall ([^`\n]+)`", page.read_text(encoding="utf-8")):
        assert_options_exist(Command(line))


@every_page
def test_every_sample_file_is_accepted(page):
    for block in blocks(page):
        if block.language == "python":
            compile(block.text, page.name, "exec")
        elif block.language == "json":
            for record in (record for record in _records(block.text) if "events" in record):
                assert rolecall.convert([record])
        elif block.language == "yaml" and "types" in (tree := yaml.safe_load(block.text)):
            assert rolecall.Schema.model_validate(tree).types
        elif block.language == "yaml" and "semantics:" in block.text:
            assert from_yaml(block.text, page.name)


def _records(text):
    while text := text.strip():
        record, end = json.JSONDecoder().raw_decode(text)
        yield record
        text = text[end:]


@every_page
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(
        r"\]\((?!\w+:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert heading in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_command_reference_is_current():
    expected = runpy.run_path(ROOT / "scripts" / "cli_reference.py")["reference"]()
    assert (ROOT / "docs" / "cli.md").read_text(encoding="utf-8") == expected, (
        "Run `.venv/bin/python scripts/cli_reference.py > docs/cli.md`"
    )


def test_the_python_page_names_the_whole_api():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    methods = [name for name in vars(rolecall.Project) if not name.startswith("_")]
    assert [name for name in [*rolecall.__all__, *methods] if not re.search(rf"\b{name}\b", page)] == []
