"""The precision in which geometry is computed."""

import torch
from torch import Tensor


def working_dtype(*tensors: Tensor) -> torch.dtype:
    """Return float64 if any input is float64, and otherwise float32: half precision confuses nearby points."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32
