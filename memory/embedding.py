"""Sentence vectors for the rule memory."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from rolecall.core.errors import RolecallError
from rolecall.core.hub import cached_model

if TYPE_CHECKING:
    from rolecall.memory.minilm import MiniLm

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

# The event detector loads the same folder through transformers, so this fetches its files too.
_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


@cache
def _load() -> "MiniLm":
    from huggingface_hub import hf_hub_download

    from rolecall.memory.minilm import MiniLm

    try:
        folder = cached_model(EMBEDDING_MODEL)
        if not (folder and all((folder / name).exists() for name in _FILES)):
            [folder] = {Path(hf_hub_download(EMBEDDING_MODEL, name)).parent for name in _FILES}
        return MiniLm(folder)
    except (OSError, RuntimeError) as error:
        raise RolecallError(f"Could not load {EMBEDDING_MODEL} from the model hub: {error}") from None


def embed(texts: Sequence[str]) -> list[list[float]]:
    return _load().vectors(texts)
