"""Which device to compute on, and in what precision."""

import ctypes
import os
import platform
import time

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, PartialState

from xfer_assets.asr.kernels import FixedLinear
from xfer_assets.study.training import Precision


def bf16_is_fast(device: torch.device) -> bool:
    """PyTorch runs bf16 almost anywhere, but without these instructions it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def resolve_precision(precision: Precision = "auto") -> Precision:
    if precision != "auto":
        return precision
    return "bf16" if bf16_is_fast(PartialState().device) else "fp32"


def _tune_memory_for_changing_shapes() -> None:
    # oneDNN compiles a kernel for each shape. These hold the shapes that recur; more would only fragment the heap.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "512")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
    # glibc returns each large tensor to the kernel, and the next step pays to fault its pages in again.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def accelerator_for(precision: Precision = "auto") -> Accelerator:
    _tune_memory_for_changing_shapes()
    precision = resolve_precision(precision)
    if torch.cuda.is_available():
        tensor_cores = "ieee" if precision == "fp32" else "tf32"
        torch.backends.cuda.matmul.fp32_precision = torch.backends.cudnn.fp32_precision = tensor_cores
        # cuDNN's attention builds a plan for each new shape.
        torch.backends.cuda.enable_cudnn_sdp(False)
    # Accelerate keeps one precision per process, and experiments may differ in theirs.
    AcceleratorState._reset_state()
    return Accelerator(mixed_precision="bf16" if precision == "bf16" else "no")


def operations_per_second(precision: Precision, trains: bool) -> float:
    """The rate of a matrix product as large as a batch's, at its best of a few tries."""
    accelerator = accelerator_for(precision)
    # A GPU finishes the smaller one before Python has asked for its result.
    rows, width = (2048, 1024) if accelerator.device.type == "cpu" else (16384, 4096)
    dtype = torch.bfloat16 if accelerator.mixed_precision == "bf16" else torch.float32
    left, right = (torch.ones(size, width, dtype=dtype, device=accelerator.device) for size in (rows, width))
    product, seconds = right.__rmatmul__ if trains else FixedLinear(right), []
    with torch.no_grad():
        for _ in range(10):
            began = time.perf_counter()
            product(left)[0, 0].item()
            seconds.append(time.perf_counter() - began)
    return 2 * rows * width**2 / min(seconds)
