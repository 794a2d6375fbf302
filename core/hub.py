"""Pretrained models, named by a hub id or a folder. A cached one loads with no network."""

from pathlib import Path

from rolecall.core.fingerprint import fingerprint

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZERS = (("tokenizer.json",), ("vocab.json", "merges.txt"), ("vocab.txt",))


def cached_model(name: str) -> Path | None:
    """The model's folder, if its configuration, weights and tokenizer are all on this machine."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    if Path(name).is_dir():
        return Path(name)
    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        return None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # A download that was stopped can leave weights without a tokenizer, which would load as an empty one.
    has_tokenizer = any(all((folder / file).exists() for file in files) for files in _TOKENIZERS)
    return folder if has_tokenizer and any((folder / file).exists() for file in _WEIGHTS) else None


def model_source(name: str) -> str:
    """What to give `from_pretrained`. Given a hub id, it asks the hub first, and waits long when offline."""
    return str(cached_model(name) or name)


def model_identity(name: str) -> str:
    """A hub id as it is. A folder's name gains a mark that changes with its place and its files."""
    if not Path(name).is_dir():
        return name
    folder = Path(name).resolve()
    files = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in folder.iterdir() if f.is_file())
    return f"{folder.name}-{fingerprint(str(folder), files)[:16]}"
