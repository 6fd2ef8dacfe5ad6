"""Pinhole cameras, in the one convention that oneview uses: OpenCV's.

The camera frame has x right, y down and z forward. Pixel centres lie at integers, so an image spans -0.5 to
width - 0.5. Boxes are the exception, as in torchvision: they measure pixel edges, from 0 to width.
Parsers convert other conventions to this one as they read, and exporters convert back as they write.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from kornia.geometry.conversions import axis_angle_to_rotation_matrix
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like
from oneview.kernels.support.precision import working_dtype

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
Vectors = Tensor | Sequence[float]

_X, _Y, _Z = torch.eye(3)
AXES = {"+x": _X, "+y": _Y, "+z": _Z, "-x": -_X, "-y": -_Y, "-z": -_Z}


def centred_intrinsics(focal_length: float, size: tuple[int, int]) -> Tensor:
    """Build a camera with square pixels that looks through the middle of its image.

    Args:
        focal_length: The focal length in pixels.
        size: The image's (height, width).

    Returns:
        The (3, 3) intrinsic matrix.
    """
    height, width = size
    centre_x = (width - 1) / 2
    centre_y = (height - 1) / 2
    return torch.tensor([[focal_length, 0, centre_x], [0, focal_length, centre_y], [0, 0, 1]])


def resize_intrinsics(intrinsics: Tensor, size: tuple[int, int], new_size: tuple[int, int]) -> Tensor:
    """Adapt a camera to its resized image.

    Resizing keeps the image's outer edges in place, so the principal point moves to `scale * (c + 0.5) - 0.5`.
    kornia's `PinholeCamera.scale` is not used because it gives `scale * c`, which is off by `(scale - 1) / 2` pixels
    when pixel centres lie at integers. It also has one scale for both axes.

    Args:
        intrinsics: (..., 3, 3) intrinsic matrices.
        size: The image's (height, width) before resizing.
        new_size: Its (height, width) afterwards.

    Returns:
        The (..., 3, 3) intrinsic matrices of the resized image.
    """
    y_scale = new_size[0] / size[0]
    x_scale = new_size[1] / size[1]
    resize = [
        [x_scale, 0, (x_scale - 1) / 2],
        [0, y_scale, (y_scale - 1) / 2],
        [0, 0, 1],
    ]
    return tensor_like(resize, intrinsics) @ intrinsics


def transform_points(points: Tensor, matrix: Tensor) -> Tensor:
    """Apply affine maps to points. The product is written out, because autocast and TF32 would round a matmul.

    Args:
        points: (..., N, 3) points.
        matrix: (..., 3, 4) affine maps. A fourth row is ignored.

    Returns:
        The (..., N, 3) mapped points.
    """
    x, y, z = points.unbind(-1)  # each (..., N)
    coordinates = []
    for row in matrix[..., :3, :].unbind(-2):
        a, b, c, shift = row[..., None].unbind(-2)  # each (..., 1)
        coordinates.append(a * x + b * y + c * z + shift)
    return torch.stack(coordinates, -1)


def look_at(eye: Vectors, target: Vectors = (0, 0, 0), up: Vectors = (0, 1, 0)) -> Tensor:
    """Build the poses of cameras that stand at `eye` and look at `target`, with gradients for all three arguments.

    Args:
        eye: (..., 3), in a right-handed world.
        target: (..., 3), which is seen in the middle of the image.
        up: (..., 3), the direction that points up in the image. It must not be the line of sight.

    Returns:
        The (..., 3, 4) maps from the world into the camera frame, for `transform_points`.
    """
    given = torch.as_tensor(eye)
    vectors = (torch.as_tensor(vector).to(given.device, working_dtype(given)) for vector in (eye, target, up))
    origin, ahead, above = torch.broadcast_tensors(*vectors)
    forward = F.normalize(ahead - origin, dim=-1)
    right = torch.linalg.cross(forward, F.normalize(above, dim=-1))
    if not (right.norm(dim=-1) > 1e-6).all():
        raise InputError("The camera looks along `up`, or stands on its target. Give another up, such as (0, 0, 1).")
    right = F.normalize(right, dim=-1)
    axes = torch.stack([right, torch.linalg.cross(forward, right), forward], -2)
    return torch.cat([axes, -(axes * origin[..., None, :]).sum(-1, keepdim=True)], -1)


def rotation(axis: str, degrees: float) -> Tensor:
    """Build a right-handed rotation about a coordinate axis.

    Args:
        axis: "x", "y" or "z".
        degrees: The angle.

    Returns:
        The (3, 3) matrix, which acts on column vectors.
    """
    # Computed in float64 and rounded once, so that the entry on the axis is exactly 1.
    axis_angle = torch.zeros(3, dtype=torch.float64)
    axis_angle["xyz".index(axis)] = math.radians(degrees)
    return axis_angle_to_rotation_matrix(axis_angle).to(torch.get_default_dtype())
