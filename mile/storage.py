"""The files of a model folder. They are safetensors and JSON, so loading one runs no code."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from rolecall.core.errors import InputError, describe
from rolecall.core.files import write_text
from rolecall.core.schema import Schema
from rolecall.mile.habits import Habits
from rolecall.mile.passages import Layout
from rolecall.mile.results import TrainingReport
from rolecall.mile.settings import MileSettings

FORMAT = 1
MANIFEST = "mile.json"
WEIGHTS = "weights.safetensors"
INSTANCES = "instances.safetensors"
PARTNER = "partner"
LOCK = ".lock"

_ANY_FINGERPRINT = "[0-9a-f]" * 16


class Manifest(BaseModel):
    format: int = FORMAT
    fingerprint: str = Field(pattern=f"^{_ANY_FINGERPRINT}$")
    """Of the labels, schema and settings."""
    settings: MileSettings
    event_schema: Schema
    layout: Layout
    habits: Habits | None = None
    has_partner: bool = Field(False, exclude_if=lambda has: not has)
    report: TrainingReport

    def files(self, folder: Path) -> Path:
        return folder / f"model-{self.fingerprint}"


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: no trained model is here; `rolecall mile train LABELS` makes one")
    with damage_reported(folder):
        record = json.loads((folder / MANIFEST).read_bytes())
        if record["format"] != FORMAT:
            raise InputError(
                f"{folder}: the model has format {record['format']} and this version reads format {FORMAT}; "
                "train it again with `rolecall mile train`"
            )
        return Manifest.model_validate(record)


def intact_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if this version can read it and the model's files are whole."""
    try:
        manifest = read_manifest(folder)
        with damage_reported(folder):
            files = manifest.files(folder)
            safe_open(files / INSTANCES, "pt")
            for member in [files, files / PARTNER] if manifest.has_partner else [files]:
                safe_open(member / WEIGHTS, "pt")
                for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
                    json.loads((member / name).read_bytes())
    except InputError:
        return None
    return manifest


def checkpoint(folder: Path, fingerprint: str, *, partner: bool = False) -> Path:
    return folder / f"checkpoint-{fingerprint}{'.partner' * partner}.safetensors"


def drop_checkpoints(folder: Path, but: str = "") -> None:
    """They are large, and of use only to the run with that fingerprint."""
    for path in folder.glob(f"checkpoint-{_ANY_FINGERPRINT}.*"):
        if not path.name.startswith(f"checkpoint-{but}."):
            path.unlink()


def publish(folder: Path, manifest: Manifest) -> None:
    """Makes finished files the folder's model in one step, so the old model lasts until then."""
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=1))
    for old in set(folder.glob(f"model-{_ANY_FINGERPRINT}")) - {manifest.files(folder)}:
        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        reason = describe(error).partition("\n")[0]
        raise InputError(
            f"{folder}: the model is damaged ({reason}); train it again with `rolecall mile train`"
        ) from None


def write_tensors(path: Path, tensors: Mapping[str, Tensor], record: str) -> None:
    """Writes tensors and a JSON record as one file, all or nothing."""
    partial = path.with_suffix(".partial")
    try:
        save_file(
            {name: tensor.contiguous() for name, tensor in tensors.items()}, partial, {"record": record}
        )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, file.metadata()["record"]
