"""Boxes and cylinders, assembled into one mesh. Frame: Pix3D's, with x across, y up and z towards the back."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from oneview.meshes.batch import Mesh, merge, normalized

Span = tuple[float, float]

FRAME, PANEL, SOFT = range(3)  # materials

_BOX_QUADS = torch.tensor([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def _triangles(quads: Tensor) -> Tensor:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def around(centre: float, size: float) -> Span:
    return centre - size / 2, centre + size / 2


class Assembly:
    def __init__(self) -> None:
        self.parts: list[Mesh] = []
        self.materials: list[int] = []

    def box(self, x: Span, y: Span, z: Span, material: int = FRAME, lean: float = 0, pivot: float = 0) -> None:
        """`lean` shears the box backwards by that much for each unit of height above `pivot`."""
        corners = torch.tensor(list(product(sorted(x), sorted(y), sorted(z))), dtype=torch.float32)
        corners[:, 2] += lean * (corners[:, 1] - pivot)
        self._add(Mesh(corners, _triangles(_BOX_QUADS)), material)

    def post(self, bottom: Span, top: Span, y: Span, radii: Span, sides: int, material: int = FRAME) -> None:
        """A prism from the (x, z) point `bottom` up to `top`, tapering between two radii."""
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        rings = [
            np.column_stack([x + radius * np.sin(angles), np.full(sides, height), z + radius * np.cos(angles)])
            for (x, z), height, radius in zip((bottom, top), y, radii, strict=True)
        ]
        step, fan = torch.arange(sides), torch.arange(1, sides - 1)
        walls = _triangles(torch.stack([step, step.roll(-1), step.roll(-1) + sides, step + sides], 1))
        cap = torch.stack([0 * fan, fan, fan + 1], 1)
        self._add(
            Mesh(torch.tensor(np.concatenate(rings)).float(), torch.cat([walls, cap.flip(1), cap + sides])), material
        )

    def _add(self, part: Mesh, material: int) -> None:
        self.parts.append(part)
        self.materials += [material] * len(part.faces)

    def finish(self) -> tuple[Mesh, Tensor]:
        """The mesh, and each face's material."""
        return normalized(merge(self.parts)), torch.tensor(self.materials)
