"""What a trained detector is. Importing this loads no ML library."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError, describe
from rolecall.core.schema import Schema

MANIFEST = "detector.json"
DETECTOR_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""The detector's thresholds are similarities between this model's vectors."""


class DetectorReport(BaseModel):
    with_triggers: list[str]
    without_triggers: list[str]
    """Types that a whole document has or lacks."""
    marked_share: float | None
    """How often the labels mark a word that they mark as a trigger elsewhere. None with too few labels."""
    seconds: float

    @property
    def types(self) -> list[str]:
        return self.with_triggers + self.without_triggers


class Manifest(BaseModel):
    fingerprint: str = Field(pattern="^[0-9a-f]{32}$")
    report: DetectorReport

    def files(self, folder: Path) -> Path:
        return folder / f"detector-{self.fingerprint}"


def read_manifest(folder: Path) -> Manifest | None:
    """None if no detector has been trained."""
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder}: the detector is damaged ({describe(error)}); run `rolecall mile train` again"
        ) from None


def types_without_triggers(labels: Sequence[Document], schema: Schema) -> set[str]:
    """Those that the schema declares so, and those whose labels never give a trigger."""
    events = [mention.event for mention in mentions(labels)]
    never = {event.type for event in events} - {event.type for event in events if event.trigger}
    return never | {name for name, kind in schema.types.items() if not kind.trigger}
