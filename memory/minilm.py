"""all-MiniLM-L6-v2 in NumPy. Loading PyTorch and transformers would take most of a rule search's time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

_LAYERS, _HEADS, _MOST_TOKENS = 6, 12, 256


class MiniLm:
    def __init__(self, folder: Path) -> None:
        self._weights: dict[str, Vectors] = load_file(folder / "model.safetensors")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def vectors(self, texts: Sequence[str]) -> list[list[float]]:
        # The matrices are small. On a busy machine, threads that wait for each other take five times as long.
        with threadpool_limits(1, "blas"):
            return [self._vector(text).tolist() for text in texts]

    def _vector(self, text: str) -> Vectors:
        """The mean of the text's token states, at unit length, as the model was trained to give."""
        ids, weights = self._tokenizer.encode(text).ids, self._weights
        states = (
            weights["embeddings.word_embeddings.weight"][ids]
            + weights["embeddings.position_embeddings.weight"][: len(ids)]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._norm("embeddings", states)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._attend(f"{layer}.attention.self", states)
            states = self._add(f"{layer}.attention.output", states, attended)
            wide = self._linear(f"{layer}.intermediate.dense", states)
            gelu = wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))) / 2
            states = self._add(f"{layer}.output", states, gelu)
        summed: Vectors = states.sum(0)
        return summed / np.linalg.norm(summed)

    def _attend(self, name: str, states: Vectors) -> Vectors:
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(len(states), _HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Vectors = shares / shares.sum(-1, keepdims=True) @ value
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _add(self, name: str, states: Vectors, update: Vectors) -> Vectors:
        return self._norm(name, states + self._linear(f"{name}.dense", update))

    def _linear(self, name: str, states: Vectors) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, states: Vectors) -> Vectors:
        scaled: Vectors = (states - states.mean(-1, keepdims=True)) / np.sqrt(
            states.var(-1, keepdims=True) + 1e-12
        )
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
