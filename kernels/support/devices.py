"""Picks an op's Numba or Triton kernels, and sends numbers to a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor


@contextmanager
def kernels_for(tensor: Tensor, cpu: ModuleType) -> Iterator[ModuleType]:
    """Yield an op's kernels for `tensor`'s device: a module such as `cpu_k`, or the module `gpu_k` beside it.

    The GPU module is imported only when it is needed, because Triton is installed on Linux only.
    """
    if tensor.is_cuda:
        with torch.cuda.device(tensor.device):
            yield import_module(cpu.__name__.replace(".cpu", ".gpu"))
    else:
        yield cpu


def tensor_like(values: Any, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Return a number or nested lists as a tensor on the device of `like`, and by default of its dtype.

    Unlike `like.new_tensor(values)`, this does not wait for a GPU to finish its work.
    """
    if torch.compiler.is_compiling() and not like.is_cpu:
        return _filled(values, like, dtype)
    return torch.tensor(values, dtype=dtype or like.dtype).to(like.device, non_blocking=True)


def _filled(values: Any, like: Tensor, dtype: torch.dtype | None) -> Tensor:
    """Make the numbers on the device, as a CUDA graph cannot hold a copy from the host. The fills are fused."""
    if isinstance(values, list | tuple):
        return torch.stack([_filled(value, like, dtype) for value in values])
    return like.new_full((), values, dtype=dtype)


def autocast_dtype(weights: Tensor) -> torch.dtype:
    """Return the dtype in which a convolution with these weights runs."""
    device = weights.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weights.dtype
