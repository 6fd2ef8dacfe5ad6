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


def tensor_like(values: Any, like: Tensor) -> Tensor:
    """Return `values` as a tensor with the dtype and device of `like`.

    Unlike `like.new_tensor(values)`, this does not wait for a GPU to finish its work.
    """
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=True)
