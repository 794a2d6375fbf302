"""Answers as `role: value | value`, a line for each role. They take a third fewer tokens than JSON.

llama.cpp spends a whole pass on each token, even where a grammar leaves no choice.
"""

import json
from collections.abc import Collection, Mapping, Sequence

from rolecall.agents.llm.messages import BadReply, JsonSchema, Reply, Request

_MOST_VALUES = 12
_LONGEST_STRING = 400


class LineRequest(Request):
    """Its shape is an object of `QUOTES`."""

    form = "the lines"


def to_lines(values: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(f"{_label(role)} {' | '.join(own)}".rstrip() for role, own in values.items())


def from_lines(reply: Reply, roles: Collection[str]) -> dict[str, list[str]]:
    lines = reply.answer().split("\n")
    if len(lines) != len(roles) or not all(map(str.startswith, lines, map(_label, roles))):
        raise BadReply(f"it was not one line for each of {', '.join(roles)}")
    return {
        role: [value.strip() for value in line.removeprefix(_label(role)).split("|") if value.strip()]
        for role, line in zip(roles, lines, strict=True)
    }


def gbnf_grammar(request: LineRequest) -> str:
    labels = (json.dumps(_label(role), ensure_ascii=False) for role in request.shape["properties"])
    root = r' "\n" '.join(f"{label} values" for label in labels)
    values = rf'(" " value (" | " value){{0,{_MOST_VALUES - 1}}})?'
    return "\n".join([f"root ::= {root}", f"values ::= {values}", r"value ::= [^ |\n] [^|\n]*"])


def bounded(shape: JsonSchema) -> JsonSchema:
    """With an end to each string and list, since a small model may go on until it is cut off."""
    if "anyOf" in shape:
        return shape | {"anyOf": list(map(bounded, shape["anyOf"]))}
    if "properties" in shape:
        return shape | {"properties": {name: bounded(part) for name, part in shape["properties"].items()}}
    if "items" in shape:
        return shape | {"items": bounded(shape["items"]), "maxItems": 2 * _MOST_VALUES}
    return shape if "enum" in shape else shape | {"maxLength": _LONGEST_STRING}


def _label(role: str) -> str:
    return f"{' '.join(role.split())}:"
