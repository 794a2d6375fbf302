"""brat standoff: a `.txt` file, and an `.ann` file beside it."""

import logging
import re
from pathlib import Path

from rolecall.core.files import blame, open_text
from rolecall.core.formats.standoff import Mark, MarkedEvent, MarkedText, mark
from rolecall.core.formats.texts import read_text_file

log = logging.getLogger(__name__)

SUFFIX = ".ann"

_LINE = re.compile(r"([TEAMRN#*]\S*)\s+(.+)")
_SPAN = re.compile(r"(\S+) (\d+ \d+(?:;\d+ \d+)*)(?:\s(.*))?")


def read_brat(path: Path, name: str) -> MarkedText:
    """`name` is the text file's."""
    text = read_text_file(path.with_suffix(".txt"))["text"]
    lines = _lines(path)
    marks: dict[str, Mark] = {}
    events: dict[str, MarkedEvent] = {}
    # A line may name one that comes later, so spans are read first, then events, then what links them.
    for origin, key, body in lines:
        with blame(origin):
            marks |= {key: _mark(origin, body, text)} if key[0] == "T" else {}
    for origin, key, body in (line for line in lines if line[1][0] == "E"):
        with blame(origin):
            kind, trigger = _pair(body.split()[0])
            events[key] = MarkedEvent(kind, marks[trigger])
    targets = marks | {key: event.trigger for key, event in events.items() if event.trigger}
    for origin, key, body in lines:
        with blame(origin):
            first, *rest = body.split()
            if key[0] == "E":
                links = [_pair(link) for link in rest]
                roles = {role for role, _ in links}
                events[key].links = [(_role(role, roles, targets[to]), targets[to]) for role, to in links]
            elif key[0] in "AM" and rest[0] in events:
                events[rest[0]].fields[first] = rest[1] if len(rest) > 1 else True
            elif key[0] in "AMR*":
                log.warning("%s: %r is not part of an event, so it is left out", origin, body)
    return MarkedText(
        str(path), {"id": name, "file": name, "text": text}, [*marks.values()], [*events.values()]
    )


def _lines(path: Path) -> list[tuple[str, str, str]]:
    lines, keys = [], set()
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                with blame(f"{path}:{number}"):
                    if not (parts := _LINE.fullmatch(line.strip())):
                        raise ValueError("not a brat annotation")
                    if parts[1] in keys and parts[1][0] in "TE":
                        raise ValueError(f"{parts[1]} appears twice")
                keys.add(parts[1])
                lines.append((f"{path}:{number}", parts[1], parts[2]))
    return lines


def _mark(origin: str, body: str, text: str) -> Mark:
    parts = _SPAN.fullmatch(body)
    if parts is None:
        raise ValueError("expected a label, then offsets, then the text")
    pieces, written = [], parts[3] or ""
    ranges = [[int(offset) for offset in piece.split()] for piece in parts[2].split(";")]
    for number, (start, end) in enumerate(ranges, 1):
        if " ".join(text[start:end].split()) == " ".join(written[: end - start].split()):
            piece = text[start:end]
        else:
            piece = written if number == len(ranges) else written[: end - start]
        pieces.append((start, piece))
        written = written[end - start + 1 :]
    return mark(origin, parts[1], text, pieces)


def _pair(link: str) -> tuple[str, str]:
    name, _, target = link.rpartition(":")
    if not name:
        raise ValueError(f"expected NAME:ID, not {link!r}")
    return name, target


def _role(role: str, roles: set[str], target: Mark) -> str:
    """brat numbers a repeated role: `Theme`, `Theme2`. A plain `arg` says no more than the span's label."""
    role = stem if (stem := role.rstrip("0123456789")) in roles else role
    return target.label if role.lower() == "arg" else role
