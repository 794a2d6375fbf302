"""RAMS, TextEE and WikiEvents: formats whose offsets count tokens."""

import re
from collections.abc import Sequence
from itertools import accumulate

from rolecall.core.formats.native import Record
from rolecall.core.text import Range


def rams_role(name: str) -> str:
    """`evt089arg01victim` is `victim`."""
    return re.sub(r"^evt\d+arg\d+", "", name.strip())


def rams(record: Record) -> Record:
    text, offsets = _join([token for sentence in record["sentences"] for token in sentence])
    events = [
        {
            "type": kinds[0][0],
            "trigger": _span(offsets, first, last + 1),
            "arguments": [
                {"role": rams_role(role), **_span(offsets, start, end + 1)}
                for trigger, (start, end), role in record.get("gold_evt_links", [])
                if trigger == [first, last]
            ],
        }
        for first, last, kinds in record["evt_triggers"]
    ]
    return {"id": record["doc_key"], "text": text, "events": events}


def textee(record: Record) -> Record:
    text, offsets = _join(record["tokens"])
    # The first window goes by its document's id, which is how the original data sets name it.
    window = record.get("wnd_id", record["doc_id"])
    name = record["doc_id"] if window == f"{record['doc_id']}_1" else window
    return {"id": name, "text": text, "events": _events(record, offsets)}


def wikievents(record: Record) -> Record:
    text, offsets = _join_sentences(record)
    return {"id": record["doc_id"], "text": text, "events": _events(record, offsets)}


def wikievents_entities(record: Record) -> dict[str, Range]:
    _, offsets = _join_sentences(record)
    spans = {
        entity["id"]: _span(offsets, entity["start"], entity["end"]) for entity in record["entity_mentions"]
    }
    return {name: (span["start"], span["end"]) for name, span in spans.items()}


def _join_sentences(record: Record) -> tuple[str, list[Range]]:
    # The file's own `text` drops the gaps between sentences, so its offsets do not fit it.
    text, offsets = "", []
    for sentence_tokens, sentence in record["sentences"]:
        shift = len(text) - sentence_tokens[0][1] if sentence_tokens else 0
        offsets += [(start + shift, end + shift) for _, start, end in sentence_tokens]
        text += sentence + "\n"
    return text.removesuffix("\n"), offsets


def _events(record: Record, offsets: Sequence[Range]) -> list[Record]:
    entities = {entity["id"]: entity for entity in record.get("entity_mentions", [])}

    def span(mention: Record) -> Record:
        placed = mention if "start" in mention else entities[mention["entity_id"]]
        return _span(offsets, placed["start"], placed["end"])

    return [
        {
            "type": event["event_type"],
            "trigger": span(event["trigger"]),
            "arguments": [{"role": argument["role"], **span(argument)} for argument in event["arguments"]],
        }
        for event in record["event_mentions"]
    ]


def _join(tokens: Sequence[str]) -> tuple[str, list[Range]]:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return " ".join(tokens), [
        (start, start + len(token)) for token, start in zip(tokens, starts, strict=False)
    ]


def _span(offsets: Sequence[Range], first: int, after: int) -> Record:
    """Tokens `first` up to `after`. A system's output may hold an empty span, which scores as wrong."""
    if not (0 <= first < len(offsets) and first <= after <= len(offsets)):
        raise ValueError(f"tokens {first} to {after} are outside the document")
    start = offsets[first][0]
    return {"start": start, "end": offsets[after - 1][1] if after > first else start}
