"""Pinhole cameras, in the one convention that oneview uses: OpenCV's.

The camera frame has x right, y down and z forward. Pixel centres lie at integers, so an image spans -0.5 to
width - 0.5. Boxes are the exception, as in torchvision: they measure pixel edges, from 0 to width.
Parsers convert at the door, and exporters on the way out.
"""

import math
from typing import Literal

import torch
from torch import Tensor

from oneview.kernels.support.devices import tensor_like

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
AXES = {
    f"{sign}{name}": float(f"{sign}1") * axis for sign in "+-" for name, axis in zip("xyz", torch.eye(3), strict=True)
}


def centred_intrinsics(focal_length: float, size: tuple[int, int]) -> Tensor:
    """The (3, 3) matrix of a camera with square pixels that looks through the middle of a (height, width) image."""
    height, width = size
    return torch.tensor([[focal_length, 0, (width - 1) / 2], [0, focal_length, (height - 1) / 2], [0, 0, 1]])


def resize_intrinsics(intrinsics: Tensor, size: tuple[int, int], new_size: tuple[int, int]) -> Tensor:
    """The same camera after its (height, width) image is resized."""
    y_scale, x_scale = new_size[0] / size[0], new_size[1] / size[1]
    resize = [[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]]
    return tensor_like(resize, intrinsics) @ intrinsics


def transform_points(points: Tensor, matrix: Tensor) -> Tensor:
    """Apply affine maps (..., 3, 4) to points (..., N, 3). Written out, as autocast and TF32 would round a matmul."""
    x, y, z = points.unbind(-1)
    rows = (row.unbind(-2) for row in matrix[..., :3, :, None].unbind(-3))
    return torch.stack([a * x + b * y + c * z + shift for a, b, c, shift in rows], -1)


def rotation(axis: str, degrees: float) -> Tensor:
    """The right-handed (3, 3) rotation about "x", "y" or "z"."""
    first, second = ("xyz".index(axis) + 1) % 3, ("xyz".index(axis) + 2) % 3
    matrix = torch.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(math.radians(degrees))
    matrix[second, first] = math.sin(math.radians(degrees))
    matrix[first, second] = -matrix[second, first]
    return matrix
