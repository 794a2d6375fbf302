"""Reading and writing files, with errors that name the file and line."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from bs4.dammit import UnicodeDammit
from pydantic import BaseModel, ValidationError

from rolecall.core.errors import InputError, describe

Model = TypeVar("Model", bound=BaseModel)

_GAP = re.compile(r"\s*")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


def write_text(path: Path, text: str) -> None:
    """Writes all or nothing, so that an existing file survives a failure."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8", newline="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def blame(origin: str) -> Iterator[None]:
    """Reports a record of the wrong shape as bad input at `origin`."""
    try:
        yield
    except (ValueError, KeyError) as error:
        raise InputError(f"{origin}: {describe(error)}") from None
    except (TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{origin}: the record does not have the expected shape ({error})") from None


def read_json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each top-level JSON value in the file, with its `file:line`."""
    text, decoder = read_text(path), json.JSONDecoder()
    line, counted, position = 1, 0, 0
    while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # A cut-off line is only noticed on the next one, so blame where the record starts.
            raise InputError(f"{path}:{line}: not valid JSON: {error}") from None
        except RecursionError:
            raise InputError(f"{path}:{line}: the JSON is nested too deeply") from None
        if _LONE_SURROGATE.search(text, counted, position):
            with blame(f"{path}:{line}"):
                json.dumps(value, ensure_ascii=False).encode()
        yield f"{path}:{line}", value


def parse_yaml(text: str, source: str, model: type[Model]) -> Model:
    """Validates YAML as `model`. Scalars stay as typed, so a role named `no` is not a boolean."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return model.model_validate(_plain(root, source))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{source}:{_line_of(root, error.errors()[0]['loc'])}: {describe(error)}") from None


def _plain(node: yaml.Node | None, source: str) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, source) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for key, value in node.value:
            name = str(key.value).strip()
            if name in mapping:
                raise InputError(f"{source}:{key.start_mark.line + 1}: {name!r} appears twice")
            mapping[name] = _plain(value, source)
        return mapping
    return node.value if node else {}


def _line_of(node: yaml.Node | None, path: tuple[int | str, ...]) -> int:
    line = 1
    for step in path:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        for key, value in entries:
            if key.value == step:
                node, line = value, key.start_mark.line + 1
    return line
