"""From the face at each pixel to its vertices."""

import torch
from torch import Tensor
from torch.nn import functional as F


def corner_numbers(faces: Tensor, spans: Tensor, face_index: Tensor, empty: int) -> Tensor:
    """(3, B, H, W): each pixel's vertices, numbered through the whole batch, or `empty`."""
    rows = (face_index + spans[:, 2, None, None]).clamp(min=0).flatten()
    corners = torch.stack([column.index_select(0, rows) for column in F.pad(faces, (0, 0, 0, 1)).T])
    return (corners.unflatten(1, face_index.shape) + spans[:, 0, None, None]).where(face_index >= 0, empty)
