"""Label Studio's JSON export. Relations lead from a trigger to its arguments."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rolecall.core.errors import InputError
from rolecall.core.files import blame
from rolecall.core.formats import standoff
from rolecall.core.formats.native import Record
from rolecall.core.formats.sheet import NO_EVENT
from rolecall.core.formats.standoff import Mark, MarkedEvent, MarkedText
from rolecall.core.schema import fold, spelling

log = logging.getLogger(__name__)

_TRIGGER_CONTROL = re.compile(r"trigger|^events?(.?types?)?$", re.IGNORECASE)


@dataclass
class _Task:
    text: MarkedText
    choices: list[str] = field(default_factory=list)
    triggers: set[Mark] = field(default_factory=set)
    relations: list[tuple[Mark, Mark, list[str]]] = field(default_factory=list)


def is_task(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("data"), dict) and "text" not in record


def read_tasks(exported: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Record]]:
    tasks = []
    for origin, record in exported:
        with blame(origin):
            tasks.append(_task(origin, record))
    relations = [relation for task in tasks for relation in task.relations]
    # Some people draw the arrows towards the trigger. Its end is the one that many arrows share.
    known = {mark for task in tasks for mark in task.triggers}
    tails, heads = {tail for tail, _, _ in relations}, {head for _, head, _ in relations}
    backwards = (len(known & heads), -len(heads)) > (len(known & tails), -len(tails))
    types = {mark.label for mark in (heads if backwards else tails)}
    choices_are_types = not (known or types) or any(map(_is_plain, known))
    for task in tasks:
        if task.text.events is not None:
            task.relations = (
                [(b, a, roles) for a, b, roles in task.relations] if backwards else task.relations
            )
            task.text.events = _events(task, set() if known else types)
            if not (known or types):
                task.text.events = [MarkedEvent(c, None) for c in task.choices if fold(c) not in NO_EVENT]
            elif task.choices and not choices_are_types:
                task.text.record.setdefault("choices", task.choices)
    if any(task.text.marks for task in tasks) and not any(task.text.events for task in tasks):
        raise InputError(
            f"{tasks[0].text.origin}: no span is known to be a trigger. Draw relations from each trigger to "
            "its arguments, or name the triggers' control `trigger`, or give the event's type as a choice"
        )
    return standoff.records([task.text for task in tasks])


def _task(origin: str, record: Record) -> _Task:
    data = dict(record["data"])
    done = [
        a for a in record.get("annotations", record.get("completions")) or [] if not a.get("was_cancelled")
    ]
    chosen: Record = max(
        reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")), default={}
    )
    if len(done) > 1:
        log.warning(
            "%s: of %d annotations, only the ground truth or else the last is read", origin, len(done)
        )
    results = chosen.get("result", [])
    strings = [key for key, value in data.items() if isinstance(value, str)]
    names = [
        *(result["to_name"] for result in results if "to_name" in result),
        "text",
        *strings[: len(strings) == 1],
    ]
    key = next(filter(None, (spelling(name, strings) for name in names)), None)
    if key is None:
        raise ValueError(f"the task's data has no `text`, only {', '.join(data) or 'nothing'}")
    text = data.pop(key)
    task = _Task(
        MarkedText(origin, {"id": record.get("id")} | data | {"text": text}, events=[] if done else None)
    )
    regions: dict[object, list[Mark]] = {}
    for result in results:
        value = result.get("value", {})
        if result["type"] == "labels":
            written = text[value["start"] : value["end"]]
            # The export writes a line break in a span as a backslash and an n.
            if value.get("text", written) not in (written, written.replace("\n", "\\n")):
                written = value["text"] if value["text"] in text else value["text"].replace("\\n", "\n")
            marks = [
                standoff.mark(origin, label, text, [(value["start"], written)])
                for label in _names(value["labels"])
            ]
            regions.setdefault(result.get("id"), []).extend(marks)
            task.text.marks += marks
            task.triggers |= {
                m for m in marks if _TRIGGER_CONTROL.search(result.get("from_name", "")) or _is_plain(m)
            }
        elif result["type"] == "choices" and "start" not in value:
            task.choices += _names(value["choices"])
        elif result["type"] != "relation":
            log.warning("%s: a result of the kind %r is left out", origin, result["type"])
    for result in (result for result in results if result["type"] == "relation"):
        ends = [regions[result["from_id"]], regions[result["to_id"]]]
        tails, heads = reversed(ends) if result.get("direction") == "left" else ends
        roles = _names(result.get("labels") or [])
        task.relations += [(tail, head, roles) for tail in tails for head in heads]
    return task


def _names(listed: Any) -> list[str]:
    if not (isinstance(listed, list) and all(isinstance(name, str) for name in listed)):
        raise ValueError(f"expected a list of names, not {str(listed)[:80]}")
    return listed


def _is_plain(mark: Mark) -> bool:
    """Labelled only as a trigger, so that its type must come from a choice."""
    return fold(mark.label) == "trigger"


def _events(task: _Task, types: set[str]) -> list[MarkedEvent]:
    triggers = task.triggers | {mark for mark in task.text.marks if mark.label in types}
    events = {
        mark: MarkedEvent(task.choices[0] if _is_plain(mark) and len(task.choices) == 1 else mark.label, mark)
        for mark in task.text.marks
        if mark in triggers
    }
    for tail, head, roles in task.relations:
        tail, head = (head, tail) if tail not in events else (tail, head)
        if tail in events:
            events[tail].links += [(role, head) for role in roles or [head.label]]
    return list(events.values())
