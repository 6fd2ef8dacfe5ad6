"""Arranges pieces and a room around the main piece, which stands at the origin and faces -z."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from oneview.cameras import rotation, transform_points
from oneview.datamodules.furniture.parts import around
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.parts import Piece, Workshop, chance
from oneview.meshes import Mesh

FLOOR, WALL, *CLUTTER = range(8)  # the room's materials

_FAR = 40.0  # where floors and walls end


class Placed(NamedTuple):
    piece: Piece
    pose: Tensor  # (3, 4), from the piece's frame into the world's

    def moved(self, mesh: Mesh) -> Mesh:
        return Mesh(transform_points(mesh.vertices, self.pose), mesh.faces)


def place(piece: Piece, x: float = 0, z: float = 0, degrees: float = 0) -> Placed:
    return Placed(piece, torch.cat([rotation("y", degrees), torch.tensor([[x], [0], [z]]).float()], 1))


def _reach(mesh: Mesh) -> list[float]:
    """Return how far a mesh gets from the origin along each axis."""
    return mesh.vertices.abs().amax(0).tolist()


def chairs_around(table: Piece, chair: Piece, random: Generator) -> list[Placed]:
    """Push up to four copies of a chair part of the way under a table's edges."""
    half_width, _, half_depth = _reach(table.mesh)
    out = random.uniform(0, 0.25)
    seats = [(x * half_width, sign * (half_depth + out), 90 - 90 * sign) for x in (-0.45, 0.45) for sign in (-1, 1)]
    if half_width < 0.55 or table.category == "desk":
        seats = [(0.0, -half_depth - out, 180), (0.0, half_depth + out, 0)][: 1 if table.category == "desk" else 2]
    taken = random.permutation(seats)[: random.integers(1, 5)]
    return [place(chair, x, z, degrees + random.normal(0, 10)) for x, z, degrees in taken]


def table_before(table: Piece, random: Generator) -> Placed:
    """Stand a table in front of the main piece, which is a chair that has been drawn out from it and turned."""
    half_width, _, half_depth = _reach(table.mesh)
    degrees = random.normal(0, 20)
    offset = torch.tensor([random.uniform(-0.6, 0.6) * half_width, 0, -half_depth - random.uniform(0.1, 0.5)])
    x, _, z = (rotation("y", degrees) @ offset.float()).tolist()
    return place(table, x, z, 180 + degrees)


def beside(main: Piece, other: Piece, random: Generator) -> Placed:
    """Stand a piece to the left or right of the main one, in line with it or turned."""
    degrees = one_of(random, [0, random.uniform(0, 360)])
    turned = place(other, degrees=degrees).moved(other.mesh)
    x = _reach(main.mesh)[0] + _reach(turned)[0] + random.uniform(0.02, 0.4)
    return place(other, one_of(random, [-1, 1]) * x, random.uniform(-0.3, 0.3), degrees)


def floor_alone() -> Workshop:
    room = Workshop()
    room.box((-_FAR, _FAR), (-1, -0.002), (-_FAR, _FAR), FLOOR)
    return room


def furnished_room(occupied: Tensor, eye: Tensor, random: Generator) -> Workshop:
    """Build a floor, the two walls that lie beyond the (N, 3) `occupied` points from the `eye`, and clutter."""
    room = floor_alone()
    reach_x, _, reach_z = occupied.abs().amax(0).tolist()
    wall_x = -float(eye[0].sign()) * (reach_x + random.uniform(0.05, 2))
    wall_z = -float(eye[2].sign()) * (reach_z + random.uniform(0.02, 1.2))
    for thickness, height, material in ((0, _FAR, WALL), (0.03, 0.09, CLUTTER[0])):  # the second is skirting
        room.box((wall_x - np.sign(wall_x) * thickness, 2 * wall_x), (-0.5, height), (-_FAR, _FAR), material)
        room.box((-_FAR, _FAR), (-0.5, height), (wall_z - np.sign(wall_z) * thickness, 2 * wall_z), material)
    if chance(random, 0.3):
        rug_x, rug_z = random.uniform(1, 3, 2)
        room.box(around(random.normal(0, 0.4), rug_x), (-0.01, 0.004), around(random.normal(0, 0.4), rug_z), CLUTTER[1])

    for _ in range(random.integers(0, 7)):  # pictures, windows, doors and curtains
        along, level, across, up = random.uniform([-2.5, 0.5, 0.2, 0.2], [2.5, 2, 1.1, 1.6])
        spans = around(along, across), around(wall_z, 0.06)
        x, z = spans if chance(random, 0.65) else (around(wall_x, 0.06), spans[0])
        room.box(x, around(level, up), z, one_of(random, CLUTTER))
    for _ in range(random.integers(0, 7)):  # boxes, bags, pots and lamps
        angle, gap, size, height = random.uniform([0, 0.25, 0.1, 0.1], [2 * np.pi, 1.2, 0.45, 0.6])
        distance = np.hypot(reach_x, reach_z) + gap
        at_x, at_z = distance * np.cos(angle), distance * np.sin(angle)
        material = one_of(random, CLUTTER)
        if chance(random, 0.5):
            room.cushion(around(at_x, size), (0, height), around(at_z, size), random.uniform(0.005, 0.15), material)
        else:
            profile = list(zip(np.linspace(0, 1, 5), random.uniform(0.01, size / 2, 5), strict=True))
            room.turned((at_x, 0, at_z), (at_x, height * random.uniform(1, 3), at_z), profile, material)
    return room
