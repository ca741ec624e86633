"""Which device to compute on, and in what precision."""

import ctypes
import os
import platform
from typing import Literal

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, PartialState

Precision = Literal["auto", "bf16", "fp32"]


def bf16_is_fast(device: torch.device) -> bool:
    """PyTorch runs bf16 almost anywhere, but without these instructions it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _tune_memory_for_changing_shapes() -> None:
    # Nearly every batch has a new shape, and oneDNN would keep kernels and buffers for a thousand of them.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
    # glibc returns each large tensor to the kernel, and the next step pays to fault its pages in again.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def accelerator_for(precision: Precision = "auto") -> Accelerator:
    _tune_memory_for_changing_shapes()
    if precision == "auto":
        precision = "bf16" if bf16_is_fast(PartialState().device) else "fp32"
    # Accelerate keeps one precision per process, and experiments may differ in theirs.
    AcceleratorState._reset_state()
    return Accelerator(mixed_precision="bf16" if precision == "bf16" else "no")
