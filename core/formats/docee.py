"""DocEE: rows of title, text, type and arguments, with no triggers."""

import hashlib
import json
from typing import Any

from rolecall.core.formats.native import Record


def docee(row: list[Any]) -> Record:
    title, text, kind, listed = row
    arguments = []
    for argument in json.loads(listed) if isinstance(listed, str) else listed:
        value, start = argument["text"], argument["start"]
        # The English files count the end inclusively and the Chinese do not, so only the start is used.
        placed = {"start": start} if start >= 0 and text.startswith(value, start) else {}
        arguments.append({"role": argument["type"], "text": value, **placed})
    return {
        "id": hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()[:12],
        "text": text,
        "title": title,
        "events": [{"type": kind, "arguments": arguments}],
    }
