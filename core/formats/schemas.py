"""Schemas: our YAML, and the ontologies of RAMS, WikiEvents and DocEE."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from rolecall.core import limits
from rolecall.core.errors import InputError
from rolecall.core.files import blame, parse_yaml, parsing, read_json_values, read_text
from rolecall.core.formats.tokenized import rams_role
from rolecall.core.schema import EventType, Role, Schema


def read_schema(path: Path) -> Schema:
    readers = {".csv": _rams_templates, ".txt": _rams_multiplicities, ".json": _json, ".md": _docee_outline}
    with blame(str(path)):
        limits.check_size(path, limits.SCHEMA_BYTES)
    schema = readers.get(path.suffix.lower(), _yaml)(path)
    if not schema.types:
        raise InputError(f"{path}:1: no event types found; a YAML schema lists them under `types:`")
    return schema


def _yaml(path: Path) -> Schema:
    # Text that is pasted from a web page or indented with the tab key looks right, but is not YAML.
    text = re.sub(
        r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), read_text(path).replace("\xa0", " ")
    )
    return parse_yaml(text, str(path), Schema)


def _with_template(roles: Sequence[str], template: str) -> EventType:
    slots = re.sub(r"<arg(\d+)>", lambda slot: f"{{{roles[int(slot[1]) - 1]}}}", template)
    return EventType(roles={role: Role() for role in roles}, template=slots)


def _rams_templates(path: Path) -> Schema:
    with parsing(path, "CSV"):
        rows = list(csv.reader(read_text(path).splitlines()))
    if rows[0][:2] != ["event_type", "template"]:
        raise InputError(f"{path}:1: a CSV schema starts with the columns event_type,template")
    types = {}
    for line, row in enumerate(rows[1:], 2):
        if any(row):
            with blame(f"{path}:{line}"):
                roles = [rams_role(cell) for cell in row[2:] if cell.strip()]
                types[row[0].replace("unspecified", "n/a")] = _with_template(roles, row[1])
    return Schema(types=types)


def _rams_multiplicities(path: Path) -> Schema:
    types = {}
    for line, row in enumerate(read_text(path).splitlines(), 1):
        if cells := row.split():
            if len(cells) % 2 == 0 or not all(cell.isdigit() for cell in cells[2::2]):
                raise InputError(f"{path}:{line}: expected a type, then pairs of role and count")
            types[cells[0]] = _with_template(cells[1::2], "")
    return Schema(types=types)


def _json(path: Path) -> Schema:
    origin, ontology = next(read_json_values(path))
    with blame(origin):
        if "types" in ontology:
            return Schema.model_validate(ontology)
        return Schema(types={k: _with_template(v["roles"], v["template"]) for k, v in ontology.items()})


def _docee_outline(path: Path) -> Schema:
    types: dict[str, EventType] = {}
    for indent, name in re.findall(r"^([ \t]*)[-*] +(.*\S)", read_text(path), re.MULTILINE):
        if indent and types:
            types[next(reversed(types))].roles[name] = Role()
        else:
            types[name] = EventType()
    return Schema(types=types)
