"""A SmolLM2 model from the hub as the 8-bit GGUF file that llama-server reads."""

import json
import logging
from pathlib import Path
from typing import Any

import gguf
from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import safe_open

from rolecall.agents.llm.conversion import download
from rolecall.core.errors import InputError
from rolecall.core.files import replacing

log = logging.getLogger(__name__)

_FAMILY = "HuggingFaceTB/SmolLM2-"


def gguf_file(name: str) -> Path:
    """Converted once, into the user's cache. llama.cpp's own converter is in none of its packages."""
    if not name.startswith(_FAMILY):
        raise InputError(
            f"The benchmark serves only {_FAMILY}* itself. Start llama-server with {name}, and give "
            "--llm llamacpp:MODEL"
        )
    path = user_cache_path("rolecall") / "models" / f"{name.replace('/', '--')}-q8_0.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            log.warning("Converting %s for llama-server, the first time only.", name)
            with replacing(path) as partial:
                _convert(Path(download(name)), partial)
    return path


def _convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_vocabulary(writer, source)
    _add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    with safe_open(source / "model.safetensors", "pt") as stored:
        for key in stored.offset_keys():
            weights = stored.get_tensor(key).float().numpy()
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                # The hub rotates the two halves of a head together, and llama.cpp rotates neighbours.
                halves = weights.reshape(-1, 2, half_head, weights.shape[1])
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
            name = names.get_name(key, try_suffixes=(".weight",))
            assert name
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
