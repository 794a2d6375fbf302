"""Sentence vectors for the rule memory."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rolecall.core.errors import RolecallError
from rolecall.core.hub import model_source

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH = 32


@cache
def _load() -> tuple[Any, Any]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = model_source(EMBEDDING_MODEL)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        return tokenizer, transformers.AutoModel.from_pretrained(source, use_safetensors=True).eval()
    except OSError as error:
        raise RolecallError(f"Could not load {EMBEDDING_MODEL} from the model hub: {error}") from None


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Unit vectors: the mean of each text's token states, as the model was trained to give."""
    import torch

    tokenizer, model = _load()
    vectors = []
    with torch.inference_mode():
        for start in range(0, len(texts), _BATCH):
            texts_now = list(texts[start : start + _BATCH])
            batch = tokenizer(texts_now, padding=True, truncation=True, max_length=256, return_tensors="pt")
            summed = (model(**batch).last_hidden_state * batch["attention_mask"].unsqueeze(-1)).sum(1)
            vectors.append(torch.nn.functional.normalize(summed).numpy())
    return np.concatenate(vectors)
