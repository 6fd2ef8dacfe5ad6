"""The camera that Unsup3D assumes for every photo, and the depth range of its datasets."""

import math

from torch import Tensor

from oneview.cameras import centred_intrinsics

FIELD_OF_VIEW_DEGREES = 10  # between the centres of the outer pixels
NEAREST, FARTHEST = 0.9, 1.1  # white and black in a depth image


def photo_intrinsics(size: int) -> Tensor:
    focal_length = (size - 1) / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEGREES / 2))
    return centred_intrinsics(focal_length, (size, size))
