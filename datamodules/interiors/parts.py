"""Rounded solids, and the pieces that are made of them. Sizes are in metres, from a floor at y = 0, facing -z."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from oneview.datamodules.furniture.parts import FRAME, SOFT, Assembly, Span, ring_faces
from oneview.meshes import Mesh, cubify
from oneview.meshes.batch import merge

Point = tuple[float, float, float]

# Materials, after FRAME, PANEL and SOFT. What is made of LINEN or a later one lies on a piece, and is not part of it.
METAL, LINEN, THROW, *THINGS = range(SOFT + 1, SOFT + 8)


class Piece(NamedTuple):
    """A piece of furniture with whatever lies on it."""

    category: str
    mesh: Mesh  # of the furniture alone
    dressed: Mesh  # its faces first, and then those of the loose things
    materials: Tensor  # of each dressed face


def chance(random: Generator, probability: float) -> bool:
    return random.random() < probability


@cache
def _lattice_box() -> tuple[np.ndarray, Tensor]:
    """Return the surface of a 4 x 4 x 4 block: its vertices' (V, 3) places from 0 to 4, and its faces."""
    vertices, faces = cubify(torch.ones(1, 4, 4, 4, dtype=torch.bool), ((0, 0, 0), (4, 4, 4))).unpack()[0]
    return vertices.round().long().numpy(), faces


class Workshop(Assembly):
    """An `Assembly` that also makes upholstery, tubes and turned parts."""

    def cushion(
        self, x: Span, y: Span, z: Span, radius: float, material: int = SOFT, lean: float = 0, bend: float = 0
    ) -> None:
        """Add a box whose edges are rounded by `radius`.

        `lean` shears it backwards for each unit of its height, and `bend` brings its two ends forwards by that much.
        """
        low, high = np.sort([x, y, z]).T
        half = (high - low) / 2
        rounding = np.minimum(radius, 0.95 * half)
        places, faces = _lattice_box()
        core = np.array([-1, -1, 0, 1, 1])[places] * (half - rounding)
        outwards = np.array([-1, 0, 0, 0, 1])[places]
        points = core + rounding * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
        points[:, 2] += lean * (points[:, 1] + half[1]) - bend * (points[:, 0] / half[0]) ** 2
        self.add(Mesh(torch.from_numpy(points + low + half).float(), faces), material)

    def turned(
        self, start: Point, end: Point, profile: Sequence[tuple[float, float]], material: int = FRAME, sides: int = 8
    ) -> None:
        """Add a solid of revolution. `profile` gives its radius at shares of the way from `start` to `end`."""
        axis = np.subtract(end, start)
        across = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
        frame = np.stack([across, np.cross(axis, across)])
        frame /= np.linalg.norm(frame, axis=1, keepdims=True)
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        circle = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame  # (sides, 3)
        shares, radii = np.array(profile).T[:, :, None, None]
        rings = np.array(start) + shares * axis + radii * circle  # (rings, sides, 3)
        self.add(Mesh(torch.from_numpy(rings).float().view(-1, 3), ring_faces(len(rings), sides)), material)

    def tube(self, path: Sequence[Point], radius: float, material: int = METAL, sides: int = 8) -> None:
        """Add a rod through the points of `path`. With four `sides` it is square."""
        for start, end in pairwise(path):
            self.turned(start, end, [(0, radius), (1, radius)], material, sides)

    def tube_pair(self, path: Sequence[Point], radius: float, material: int = METAL, sides: int = 8) -> None:
        """Add a rod and its mirror image in x."""
        self.tube(path, radius, material, sides)
        self.tube([(-x, y, z) for x, y, z in path], radius, material, sides)

    def piece(self, category: str) -> Piece:
        counts = [len(part.faces) for part in self.parts]
        materials = np.array(self.materials)[np.cumsum(counts) - 1]  # of each part
        own = [part for part, material in zip(self.parts, materials, strict=True) if material < LINEN]
        loose = [part for part, material in zip(self.parts, materials, strict=True) if material >= LINEN]
        of_faces = torch.tensor(self.materials)
        return Piece(
            category,
            merge(own),
            merge(own + loose),
            torch.cat([of_faces[of_faces < LINEN], of_faces[of_faces >= LINEN]]),
        )
