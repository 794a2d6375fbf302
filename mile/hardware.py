"""Chooses the device and the arithmetic, by what the hardware has."""

import ctypes
import gc
import platform
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from rolecall.mile.settings import Precision

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """glibc hands each freed tensor back to the system, and faulting it in again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)


def return_freed_memory() -> None:
    """After training, when an LLM may need the gigabytes that were kept for reuse."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_type(precision: str) -> torch.dtype:
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Without these instructions bf16 is emulated, and slower than fp32.
    return torch.bfloat16 if _cpu_has("avx512_bf16", "amx_bf16") else torch.float32


def mixed(dtype: torch.dtype) -> AbstractContextManager[object]:
    return torch.autocast(device().type, dtype, enabled=dtype != torch.float32)


def prepare_to_predict(backbone: nn.Module, precision: Precision) -> torch.dtype:
    """Changes the backbone in place, so it cannot train again. Returns the type to pass to `mixed`."""
    if precision == "auto" and _cpu_has("avx512_vnni"):
        precision = "int8"
    if precision != "int8" or torch.cuda.is_available():
        return training_type("auto" if precision == "int8" else precision)
    for parent in list(backbone.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                setattr(parent, name, Int8Linear(layer))
    return torch.float32


class Int8Linear(nn.Module):
    """A linear layer in 8-bit integers.

    Each token has its own scale. One scale for a batch, as torch's dynamic quantization has, would make
    an answer depend on which other events share the batch.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, scale = _quantized(layer.weight.detach())
        self.scale = scale[:, 0]
        self.bias = torch.zeros_like(self.scale) if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scale = _quantized(inputs.flatten(0, -2))
        sums = torch._int_mm(rows, self.weight.T) * scale
        return torch.addcmul(self.bias, sums, self.scale, out=sums).view(*inputs.shape[:-1], -1)


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    scale = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-8) / 127
    return (rows / scale).round_().to(torch.int8), scale


def _cpu_has(*features: str) -> bool:
    return any(torch.cpu.get_capabilities().get(feature) for feature in features)
