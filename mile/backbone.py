"""A pretrained encoder or encoder-decoder, with its tokenizer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedModel,
)
from transformers.initialization import no_init_weights

from rolecall.core.errors import InputError
from rolecall.core.hub import model_source
from rolecall.mile import hardware
from rolecall.mile.states import Padded
from rolecall.mile.vocabulary import Vocabulary

_RESERVED_POSITIONS = 2
"""RoBERTa's configuration counts two positions that text cannot use."""

_OPTIONS: dict[str, Any] = {
    "dtype": torch.float32,
    # A shared folder's configuration must not choose code to run, neither its own nor a hub kernel.
    "trust_remote_code": False,
    "attn_implementation": None,
    "experts_implementation": None,
}


@dataclass(frozen=True)
class Backbone:
    model: PreTrainedModel
    vocabulary: Vocabulary
    answer_weights: Tensor | None = None
    """The start and end weights, if this is a question-answering checkpoint."""

    @staticmethod
    def pretrained(name: str, *, trimmed: bool = False) -> "Backbone":
        """`trimmed` leaves out the top twelfth of the layers, which serve pretraining's own task."""
        try:
            with _quiet():
                return _pretrained(model_source(name), trimmed)
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"the backbone {name!r} cannot be loaded: {reason}") from None

    @staticmethod
    def blank(folder: Path) -> "Backbone":
        """The backbone that `save_shape` described, with no weights in it yet."""
        with _quiet(), no_init_weights():
            config = _config(folder)
            family: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModel
            model = _without_pooler(family.from_config(config, **_OPTIONS))
        model.tie_weights()
        return Backbone(model, _vocabulary(folder))

    def save_shape(self, folder: Path) -> None:
        self.model.config.save_pretrained(folder)
        self.vocabulary.tokenizer.save_pretrained(folder)

    @property
    def encoder(self) -> nn.Module:
        encoder: nn.Module = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        return encoder

    @property
    def word_vectors(self) -> Tensor:
        return self.model.get_input_embeddings().get_parameter("weight").detach()

    @property
    def position_limit(self) -> int:
        return int(getattr(self.model.config, "max_position_embeddings", 512)) - _RESERVED_POSITIONS

    def encode(self, rows: Sequence[Sequence[int]]) -> Padded:
        ids = Padded.of_ids(rows, self.vocabulary.pad, self.word_vectors.device)
        return Padded(self.encoder(input_ids=ids.values, attention_mask=ids.mask).last_hidden_state, ids.mask)

    def freeze(self, layers: int) -> None:
        """Freezes the embeddings, which also key the instance database, and the lowest encoder layers."""
        self.model.requires_grad_(True)
        self.encoder.requires_grad_(False)
        stack = next(module for module in self.encoder.modules() if isinstance(module, nn.ModuleList))
        stack[min(layers, len(stack) - 1) :].requires_grad_(True)
        self.model.get_input_embeddings().requires_grad_(False)


def _pretrained(name: str, trimmed: bool) -> Backbone:
    config = _config(name)
    if trimmed:
        config.num_hidden_layers -= config.num_hidden_layers // 12
    # Drawing a dropout mask for every pair of tokens is slow on a CPU.
    for key in ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, key):
            setattr(config, key, 0.0)
    options = _OPTIONS | {"config": config}
    if hardware.device().type == "cpu":  # The fused kernel's backward pass is slower at these lengths.
        options["attn_implementation"] = "eager"
    answer_weights = None
    if config.is_encoder_decoder:
        model = AutoModelForSeq2SeqLM.from_pretrained(name, **options)
    elif any(kind.endswith("ForQuestionAnswering") for kind in config.architectures or []):
        answerer = AutoModelForQuestionAnswering.from_pretrained(name, **options)
        model, answer_weights = answerer.base_model, answerer.qa_outputs.weight.detach().clone()
    else:
        model = AutoModel.from_pretrained(name, **options)
    return Backbone(_without_pooler(model).to(hardware.device()), _vocabulary(name), answer_weights)


def _config(source: str | Path) -> Any:
    return AutoConfig.from_pretrained(source, trust_remote_code=False)


def _vocabulary(source: str | Path) -> Vocabulary:
    return Vocabulary(AutoTokenizer.from_pretrained(source, trust_remote_code=False))


def _without_pooler(model: Any) -> Any:
    if hasattr(model, "pooler"):
        model.pooler = None
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """Loading reports unused task heads at length, and draws a progress bar over ours."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
