"""Editing a rule in the user's editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from rolecall.core.errors import InputError
from rolecall.core.files import parse_yaml, read_text
from rolecall.core.rules import Rule, plain


def edited(rule: Rule) -> Rule:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if sys.stdin.isatty() else None)
    if not editor:
        raise InputError("Give --semantics, --validity, --span or --checks, or set EDITOR")
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="rule-", suffix=".yaml", delete=False
    ) as file:
        yaml.safe_dump(plain(rule), file, allow_unicode=True, sort_keys=False)
    path = Path(file.name)
    if subprocess.run([*shlex.split(editor), path]).returncode:
        raise InputError(f"{path}: the editor failed, so the rule is unchanged")
    # After an error the file stays, and the message names it, so that the edit is not lost.
    result = parse_yaml(read_text(path), str(path), Rule)
    path.unlink()
    return result
