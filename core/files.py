"""Reading and writing files, with errors that name the file and line."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar
from uuid import uuid4

import yaml
from pydantic import BaseModel, ValidationError

from rolecall.core import limits
from rolecall.core.errors import InputError, describe

Model = TypeVar("Model", bound=BaseModel)

_GAP = re.compile(r"[\s\ufeff\x1a]*")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip file, such as DOCX or XLSX",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "a gzip file",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
}
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{5}|[\x00\x81\x8d\x8f\x90\x9d]")


@contextmanager
def open_text(path: Path, declared: str | None = None) -> Iterator[TextIO]:
    """The file as a stream of text, with its own line ends. `declared` serves if it is not UTF-8."""
    with ExitStack() as stack:
        with blame(str(path)):
            stream: BinaryIO = stack.enter_context(path.open("rb"))
            if not stream.seekable():
                stream = io.BytesIO(piped := stream.read(limits.FILE_BYTES + 1))
                limits.check(len(piped), limits.FILE_BYTES, "bytes")
            encoding = _encoding(stream, declared)
        stream.seek(0)
        try:
            yield stack.enter_context(io.TextIOWrapper(stream, encoding, newline=""))
        except UnicodeError as error:
            raise InputError(f"{path}: cut off, or in more than one encoding ({error})") from None


def _encoding(stream: BinaryIO, declared: str | None) -> str:
    chunk = stream.read(limits.MEGABYTE)
    for start, kind in _SIGNATURES.items():
        if chunk.startswith(start):
            raise ValueError(f"this is {kind}, not text. Give it the right suffix")
    if chunk.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if chunk.count(0) > max(len(chunk) // 10, 8):
        return _legacy_encoding(chunk)
    decoder = codecs.getincrementaldecoder("utf-8")()
    while chunk and stream.tell() <= limits.MARKUP_BYTES:
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError:
            return declared or _legacy_encoding(chunk)
        chunk = stream.read(limits.MEGABYTE)
    return "utf-8-sig"


def _legacy_encoding(sample: bytes) -> str:
    """Western text gives a detector too little to go on, and is nearly always Windows-1252."""
    as_utf8 = sample.decode(errors="replace")
    if len(re.findall(r"[^\x00-\x7f\ufffd]", as_utf8)) > as_utf8.count("\ufffd") > 0:
        return "utf-8-sig"
    if not _NOT_WESTERN.search(sample):
        return "cp1252"
    from charset_normalizer import from_bytes

    # A line break is never inside a character of these encodings, except in UTF-16.
    whole = sample if len(sample) < limits.MEGABYTE or b"\0" in sample else sample.rpartition(b"\n")[0]
    best = from_bytes(whole).best()
    if best is None:
        raise ValueError("not a text file, or in an unknown encoding. Save it as UTF-8")
    return best.encoding


def read_text(path: Path, declared: str | None = None, limit: int = limits.FILE_BYTES) -> str:
    with blame(str(path)):
        limits.check_size(path, limit)
    with open_text(path, declared) as stream:
        text = stream.read()
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` if all goes well, so that an existing file survives a failure."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        if path.is_file():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def blame(origin: str) -> Iterator[None]:
    """Reports a record of the wrong shape as bad input at `origin`."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{origin}: {error.strerror}") from None
    except (ValueError, KeyError) as error:
        raise InputError(f"{origin}: {describe(error)}") from None
    except (TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{origin}: the record does not have the expected shape ({error})") from None


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Reports a library's failure to read a file as bad input. Each has error classes of its own."""
    with blame(str(path)):
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        try:
            yield
        except (InputError, limits.PastLimit, PermissionError):
            raise
        except Exception as error:
            raise ValueError(f"cut off, damaged or not {kind} ({error})") from None


def read_json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each top-level JSON value in the file, with its `file:line`. JSON Lines is read a line at a time."""
    empty = True
    with open_text(path) as stream:
        is_huge = path.stat().st_size > limits.FILE_BYTES
        rule = f"Past {limits.FILE_BYTES:,} bytes, a file must have one record a line"
        for line in count(1):
            text = stream.readline(limits.MARKUP_BYTES if is_huge else -1)
            if not text:
                break
            if is_huge and len(text) == limits.MARKUP_BYTES:
                raise InputError(f"{path}:{line}: the line is too long. {rule}")
            try:
                values = list(_json_values(text, path, line))
            except InputError as error:
                if is_huge:
                    raise InputError(f"{error}. {rule}") from None
                # The value may go on over the next lines.
                values = list(_json_values(text + stream.read(), path, line))
            empty = empty and not values
            yield from values
    if empty:
        raise InputError(f"{path}: the file is empty")


def _json_values(text: str, path: Path, first_line: int) -> Iterator[tuple[str, Any]]:
    line, counted, position = first_line, 0, 0
    while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # A cut-off line is only noticed on the next one, so blame where the record starts.
            where = f"line {error.lineno + first_line - 1} column {error.colno}"
            raise InputError(f"{path}:{line}: not valid JSON: {error.msg}: {where}") from None
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
        except RecursionError:
            raise InputError(f"{path}:{line}: the JSON is nested too deeply") from None
        if _LONE_SURROGATE.search(text, counted, position):
            with blame(f"{path}:{line}"):
                json.dumps(value, ensure_ascii=False).encode()
        yield f"{path}:{line}", value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                raise ValueError(f"the key {key!r} appears twice, with different values")
    return record


# pandas writes NaN for a missing value.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=lambda _: None)


def parse_yaml(text: str, source: str, model: type[Model]) -> Model:
    """Validates YAML as `model`. Scalars stay as typed, so a role named `no` is not a boolean."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return model.model_validate(_plain(root, source, count()))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{source}:{_line_of(root, error.errors()[0]['loc'])}: {describe(error)}") from None


def _plain(node: yaml.Node | None, source: str, counter: Iterator[int]) -> Any:
    if next(counter) > limits.YAML_VALUES:
        raise InputError(f"{source}: more than {limits.YAML_VALUES:,} values, which is the limit")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, source, counter) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for key, value in node.value:
            name = str(key.value).strip()
            if name in mapping:
                raise InputError(f"{source}:{key.start_mark.line + 1}: {name!r} appears twice")
            mapping[name] = _plain(value, source, counter)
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
