"""The grammar that holds the local model to valid answers."""

import json

from rolecall.agents.llm.messages import PROSE, JsonSchema, Request
from rolecall.core.text import tokens

MOST_QUOTES = 6

QUOTE: JsonSchema = {"type": "string", "description": "Words copied from the text."}

# One sentence: a small model that may go on will ramble until it is cut off.
_PROSE = r'PROSE: /[A-Z]([^"\\.\x00-\x1f]|e\.g\.|i\.e\.){15,240}\./'
_QUOTES = rf'quotes: "[" ("\"" QUOTE "\"" (", \"" QUOTE "\""){{0,{MOST_QUOTES - 1}}})? "]"'


def lark_grammar(request: Request) -> str:
    """JSON of the request's shape, in which every quote is a run of whole words from its text."""
    rules = [f"start: {_value(request.shape)}", _PROSE]
    if request.quotable:
        pieces = [
            json.dumps(token, ensure_ascii=False)[1:-1]
            for token in tokens(" ".join(request.quotable.split()))
        ]
        substrings = json.dumps({"substring_chunks": pieces}, ensure_ascii=False)
        rules += [_QUOTES, "QUOTE: WORDS & /[^ ,;:](.{0,200}[^ ,;:])?/", f"WORDS: %regex {substrings}"]
    return "\n".join(rules)


def _value(shape: JsonSchema) -> str:
    if "anyOf" in shape:
        return f"({' | '.join(map(_value, shape['anyOf']))})"
    if "enum" in shape:
        return f"({' | '.join(_literal(json.dumps(name, ensure_ascii=False)) for name in shape['enum'])})"
    if shape == QUOTE:
        return r'"\"" QUOTE "\""'
    if shape["type"] == "string":
        return r'"\"" PROSE "\""'
    if shape["type"] == "array" and shape["items"] == PROSE:
        return "quotes"
    if shape["type"] == "array":
        item = _value(shape["items"])
        return f'"[" ({item} (", " {item}){{0,{MOST_QUOTES - 1}}})? "]"'
    members = (
        f"{_literal(json.dumps(name, ensure_ascii=False) + ': ')} {_value(value)}"
        for name, value in shape["properties"].items()
    )
    return '"{" ' + ' ", " '.join(members) + ' "}"'


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
