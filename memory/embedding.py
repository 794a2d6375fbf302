"""Sentence vectors for the rule memory. They come from ONNX, as PyTorch takes seconds to load."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from rolecall.core.errors import RolecallError

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
"""The ONNX export of sentence-transformers/all-MiniLM-L6-v2."""

_FILES = ("tokenizer.json", "onnx/model.onnx")
_MOST_TOKENS = 256


def cached_files() -> list[str] | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(EMBEDDING_MODEL, name) for name in _FILES]
    paths = [path for path in found if isinstance(path, str)]
    return paths if paths == found else None


@cache
def _load() -> tuple[Any, Any]:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    try:
        vocabulary, weights = cached_files() or [hf_hub_download(EMBEDDING_MODEL, name) for name in _FILES]
    except (OSError, RuntimeError) as error:
        raise RolecallError(f"Could not load {EMBEDDING_MODEL} from the model hub: {error}") from None
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer, InferenceSession(weights, providers=["CPUExecutionProvider"])


def embed(texts: Sequence[str]) -> list[list[float]]:
    """Unit vectors: the mean of each text's token states, as the model was trained to give."""
    tokenizer, model = _load()
    vectors = []
    for text in map(tokenizer.encode, texts):
        inputs = {
            "input_ids": [text.ids],
            "attention_mask": [text.attention_mask],
            "token_type_ids": [text.type_ids],
        }
        summed = model.run(None, inputs)[0][0].sum(0)
        vectors.append((summed / (summed @ summed) ** 0.5).tolist())
    return vectors
