"""Boxes and cylinders, assembled into one mesh. Frame: Pix3D's, with x across, y up and z towards the back."""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from oneview.meshes.batch import Mesh, merge, normalized

Span = tuple[float, float]

FRAME, PANEL, SOFT = range(3)  # materials

_BOX_QUADS = torch.tensor([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def triangles(quads: Tensor) -> Tensor:
    """Split (Q, 4) quads into (2Q, 3) triangles."""
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@cache
def ring_faces(rings: int, sides: int) -> Tensor:
    """Return the walls between rings of vertices, and a cap on each end."""
    corners = torch.arange(rings * sides).view(rings, sides)
    following = corners.roll(-1, 1)
    walls = torch.stack([corners[:-1], following[:-1], following[1:], corners[1:]], 2).view(-1, 4)
    fan = torch.tensor([[0, index, index + 1] for index in range(1, sides - 1)])
    return torch.cat([triangles(walls), fan.flip(1), fan + (rings - 1) * sides])


def around(centre: float, size: float) -> Span:
    """Return the interval of length `size` about `centre`."""
    return centre - size / 2, centre + size / 2


class Assembly:
    """Collects solids, and the material of each of their faces."""

    def __init__(self) -> None:
        self.parts: list[Mesh] = []
        self.materials: list[int] = []

    def box(self, x: Span, y: Span, z: Span, material: int = FRAME, lean: float = 0, pivot: float = 0) -> None:
        """Add a box. `lean` shears it backwards by that much for each unit of height above `pivot`."""
        corners = torch.tensor(list(product(sorted(x), sorted(y), sorted(z))), dtype=torch.float32)  # (8, 3)
        corners[:, 2] += lean * (corners[:, 1] - pivot)
        self.add(Mesh(corners, triangles(_BOX_QUADS)), material)

    def post(self, bottom: Span, top: Span, y: Span, radii: Span, sides: int, material: int = FRAME) -> None:
        """Add a prism from the (x, z) point `bottom` up to `top`, tapering between two radii."""
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        rings = []
        for (x, z), height, radius in zip((bottom, top), y, radii, strict=True):
            ring_x = x + radius * np.sin(angles)
            ring_z = z + radius * np.cos(angles)
            rings.append(np.column_stack([ring_x, np.full(sides, height), ring_z]))
        vertices = torch.tensor(np.concatenate(rings)).float()  # (2 * sides, 3), the bottom ring first
        self.add(Mesh(vertices, ring_faces(2, sides)), material)

    def add(self, solid: Mesh, material: int) -> None:
        self.parts.append(solid)
        self.materials += [material] * len(solid.faces)

    def finish(self) -> tuple[Mesh, Tensor]:
        """Return the merged, normalized mesh and its faces' (F,) materials."""
        return normalized(merge(self.parts)), torch.tensor(self.materials)
