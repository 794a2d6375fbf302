"""PHEE: sentences about drug effects, whose arguments have parts of their own."""

from collections.abc import Iterator

from rolecall.core.formats.native import Record


def phee(record: Record) -> Record:
    events = [
        {
            "type": event["event_type"],
            "trigger": next(_spans(event["Trigger"]), None),
            "arguments": list(_arguments(event)),
        }
        for annotation in record["annotations"]
        for event in annotation["events"]
    ]
    return {"id": record["id"], "text": record["context"], "events": events}


def _arguments(node: Record, prefix: str = "") -> Iterator[Record]:
    """A part is a role of its own, named after its whole: `Treatment.Drug`."""
    for name, value in node.items():
        if name == "Combination":
            for combination in value:
                yield from _arguments(combination, "Combination.")
        elif name != "Trigger" and isinstance(value, dict):
            yield from ({"role": prefix + name, **span} for span in _spans(value))
            yield from _arguments(value, f"{prefix}{name}.")


def _spans(node: Record) -> Iterator[Record]:
    """Each piece of a discontinuous value is a span."""
    for pieces, starts in zip(node["text"], node["start"], strict=True):
        yield from ({"text": text, "start": start} for text, start in zip(pieces, starts, strict=True))
