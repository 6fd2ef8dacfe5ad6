"""The precision in which geometry is computed."""

import torch
from torch import Tensor


def working_dtype(*tensors: Tensor) -> torch.dtype:
    """Float64 if any input is, else float32: half precision cannot tell nearby points apart."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32
