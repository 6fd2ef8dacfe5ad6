"""R2N2's cameras. A v1 model has its front towards +x and y up."""

from pathlib import Path

import torch
from torch import Tensor

from oneview.cameras import centred_intrinsics
from oneview.errors import InputError
from oneview.files import read_lines

FOCAL_LENGTH = 35 / 32  # in widths of the image. The field of view in the metadata does not describe the images
_DISTANCE_UNIT = 1.75


def r2n2_intrinsics(side: int) -> Tensor:
    return centred_intrinsics(FOCAL_LENGTH * side, (side, side))


def r2n2_poses(views: Tensor) -> Tensor:
    """Return (N, 3, 4) poses into our camera frame, from (N, 3) azimuths and elevations in degrees, and distances."""
    angles = views[:, :2].deg2rad()
    sin_a, sin_e = angles.sin().T
    cos_a, cos_e = angles.cos().T
    zero = torch.zeros_like(sin_a)
    right = [sin_a, zero, -cos_a, zero]
    down = [cos_a * sin_e, -cos_e, sin_a * sin_e, zero]
    forward = [-cos_a * cos_e, -sin_e, -sin_a * cos_e, _DISTANCE_UNIT * views[:, 2]]
    return torch.stack([*right, *down, *forward], 1).view(-1, 3, 4)


def read_poses(path: Path) -> Tensor:
    """Read the poses of a `rendering_metadata.txt`."""
    try:
        rows = [[float(word) for word in line.split()] for line in read_lines(path) if line]
        views = torch.tensor(rows)[:, [0, 1, 3]]
        if views.isfinite().all() and (views[:, 2] > 0).all():
            return r2n2_poses(views)
    except ValueError, IndexError:
        pass
    raise InputError(f"{path} must have a line for each view, of azimuth, elevation, 0, distance and field of view")
