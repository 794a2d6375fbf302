"""Converts a hub chat model for the local engine, once, into the user's cache."""

import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from rolecall.core.errors import InputError, RolecallError
from rolecall.core.hub import model_identity

log = logging.getLogger(__name__)

_HUB_FILES = ["*.json", "*.txt", "*.jinja", "tokenizer.model", "model*.safetensors"]


def converted_folder(name: str, *, cuda: bool) -> Path:
    """Where the converted model is kept: 8-bit for the CPU, 16-bit for CUDA."""
    variant = "cuda-fp16" if cuda else "cpu-int8"
    stem = model_identity(name).strip("/").replace("/", "--")
    return user_cache_path("rolecall") / "models" / f"{stem}-{variant}"


def converted_model(name: str, *, cuda: bool) -> Path:
    """That folder, filled on first use."""
    folder = converted_folder(name, cuda=cuda)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            log.warning("Downloading and converting %s. This takes a few minutes, the first time only.", name)
            for abandoned in folder.parent.glob(f"{folder.name}.partial*"):
                shutil.rmtree(abandoned)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f"{folder.name}.partial") as work:
                _convert(name, Path(work), cuda=cuda).rename(folder)
    return folder


def _convert(name: str, work: Path, *, cuda: bool) -> Path:
    output = work / "model"
    target = ["-p", "fp16", "-e", "cuda"] if cuda else ["-p", "fp32", "-e", "cpu"]
    files = ["-i", download(name), "-o", str(output), "-c", str(work / "scratch")]
    options = ["--extra_options", "hf_token=false", "prune_lm_head=true"]
    _run(name, ["onnxruntime_genai.models.builder", *target, *files, *options], work)
    if not cuda:
        _run(name, [__name__], output)
    return output


def download(name: str) -> str:
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return str(Path(name).resolve())
    try:
        return snapshot_download(name, allow_patterns=_HUB_FILES)
    except (OSError, ValueError) as error:
        raise InputError(f"Could not download {name!r} from the model hub: {error}") from None


def _run(name: str, command: list[str], folder: Path) -> None:
    # A process of its own gives its memory back before the model loads.
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        reason = (
            done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "killed, perhaps for memory"
        )
        raise RolecallError(f"Could not convert {name!r} for the local engine: {reason}")


def _quantize_in_place() -> None:
    """Reads one matrix at a time. The builder's own 8-bit mode needs three times the memory."""
    import onnx
    import onnx_ir
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.load("model.onnx", load_external_data=False)
    quantizer = MatMulNBitsQuantizer(model, bits=8, block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx_ir.save(onnx_ir.from_proto(quantizer.model.model), "model.onnx", external_data="weights.data")
    Path("model.onnx.data").unlink()


if __name__ == "__main__":
    _quantize_in_place()
