"""Names a piece of work by its inputs."""

import hashlib

from pydantic_core import to_json


def fingerprint(*parts: object) -> str:
    """Equal for equal JSON-like values and pydantic models, in any process."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]
