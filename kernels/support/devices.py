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
    """The module `cpu`, or the `gpu` beside it. That is imported only now, as Triton is installed on Linux only."""
    if tensor.is_cuda:
        with torch.cuda.device(tensor.device):
            yield import_module(f"{cpu.__package__}.gpu")
    else:
        yield cpu


def tensor_like(values: Any, like: Tensor) -> Tensor:
    """As `like.new_tensor(values)`, which would wait until a GPU had finished all its work."""
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=True)
