"""Photographs a mesh in a random room. The world frame is the mesh's own: y up, the front facing -z."""

import colorsys
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from oneview.cameras import centred_intrinsics, rotation, transform_points
from oneview.datamodules.furniture.parts import Assembly, around
from oneview.datamodules.generated import uniform
from oneview.datamodules.pix3d.records import FLIP_CAMERA_AXES, SENSOR_WIDTH_MM
from oneview.kernels import Hit, rasterize
from oneview.meshes.batch import Mesh, area_vectors, merge

_ROOM_RADIUS = 12.0  # the walls that must stay behind the camera
_MOST_HIDDEN = 0.2  # clutter may hide this share of the object


class Photo(NamedTuple):
    image: Image.Image
    mask: Tensor  # (H, W) booleans. As in Pix3D, it includes what other things hide
    pose: Tensor  # (3, 4), into our camera frame
    focal_length_mm: float
    occluded: bool


def photograph(mesh: Mesh, materials: Tensor, side: int, random: Generator) -> Photo:
    """A side x side picture of `mesh`, whose faces have the (F,) `materials`."""
    focal_length_mm = random.uniform(28, 70)
    size = (side, side)
    intrinsics = centred_intrinsics(focal_length_mm * side / SENSOR_WIDTH_MM, size)
    pose = _random_pose(mesh.vertices, focal_length_mm / SENSOR_WIDTH_MM, random)
    mask = rasterize(transform_points(mesh.vertices, pose)[None], mesh.faces, intrinsics, size).mask[0]
    while True:
        room = _random_room(mesh.vertices, int(materials.max()) + 1, random)
        vertices, faces = merge([mesh, *room.parts])
        hit = rasterize(transform_points(vertices, pose)[None], faces, intrinsics, size)
        hidden = (mask & (hit.face_index[0] >= len(mesh.faces))).sum() / mask.sum()
        if not hidden > _MOST_HIDDEN:
            break

    pixels = _shade(hit, Mesh(vertices, faces), torch.cat([materials, torch.tensor(room.materials)]), pose, random)
    pixels += torch.from_numpy(random.standard_normal((len(pixels), 1), np.float32)) * random.uniform(0, 0.02)
    image = Image.fromarray((pixels.clamp(0, 1) * 255).byte().view(side, side, 3).numpy())
    return Photo(image, mask, pose, focal_length_mm, bool(hidden > 0.01))


def render_alone(
    mesh: Mesh, materials: Tensor, pose: Tensor, intrinsics: Tensor, side: int, random: Generator
) -> Image.Image:
    """An RGBA picture that is black and clear around the mesh."""
    hit = rasterize(transform_points(mesh.vertices, pose)[None], mesh.faces, intrinsics, (side, side))
    pixels = F.pad(_shade(hit, mesh, materials, pose, random).clamp(0, 1), (0, 1), value=1).view(side, side, 4)
    return Image.fromarray((pixels * 255 * hit.mask[0, ..., None]).byte().numpy())


def _shade(hit: Hit, mesh: Mesh, materials: Tensor, pose: Tensor, random: Generator) -> Tensor:
    """(H x W, 3) colours, under random textures and light."""
    face, positions = hit.face_index[0].flatten(), hit.interpolate(mesh.vertices)[0].flatten(0, 1)
    albedo = _random_textures(materials[face], positions, random)
    normals = F.normalize(area_vectors(*mesh))
    towards_camera = -pose[:, :3].T @ pose[:, 3] - mesh.vertices[mesh.faces[:, 0]]
    normals *= (normals * towards_camera).sum(1, keepdim=True).sign()
    return albedo * _random_light(normals, pose, random)[face]


def _random_pose(vertices: Tensor, focal_length: float, random: Generator) -> Tensor:
    """A view from the front half, in which the object fills 60% to 95% of the picture. `focal_length` is in widths."""
    azimuth, elevation, roll = random.uniform([-80, 5, -6], [80, 40, 6])
    turn = rotation("z", roll) @ rotation("x", -elevation) @ rotation("y", azimuth)
    turn *= torch.tensor(FLIP_CAMERA_AXES)
    turned, fill = vertices @ turn.T, random.uniform(0.6, 0.95)
    distance = (turned[:, :2].abs().amax(1) * 2 * focal_length / fill - turned[:, 2]).max()
    shift = uniform(random, -0.5, 0.5, 2) * (1.05 - fill) * distance / focal_length  # may just cut the object off
    return torch.cat([turn, torch.cat([shift, distance[None]])[:, None]], 1)


def _random_room(vertices: Tensor, first_material: int, random: Generator) -> Assembly:
    """A floor, walls, and things that stand around the object or hang behind it, each with its own material."""
    low, high = (corner.tolist() for corner in vertices.aminmax(dim=0))
    room, whole, floor, wall = (
        Assembly(),
        (-_ROOM_RADIUS, _ROOM_RADIUS),
        low[1] - 1e-3,
        high[2] + random.uniform(0.1, 1.2),
    )
    room.box(whole, (floor - 1, floor), whole, first_material)
    room.box(whole, (floor - 0.5, _ROOM_RADIUS), (-_ROOM_RADIUS, wall), first_material + 1)
    for material in range(first_material + 2, first_material + 2 + random.integers(3, 9)):
        width, depth, height = random.uniform(0.04, [0.3, 0.3, 0.55])
        if random.random() < 0.3:
            x, y = random.uniform([-1.5, floor + 0.3], [1.5, floor + 1])
            room.box(around(x, 2 * width), around(y, height), (wall - 0.02, wall), material)
            continue
        angle, reach = random.uniform(0, 2 * np.pi), np.hypot(high[0], high[2]) + random.uniform(0.22, 0.8)
        x, z = reach * np.cos(angle), reach * np.sin(angle)
        if random.random() < 0.5:
            room.box(around(x, width), (floor, floor + height), around(z, depth), material)
        else:
            room.post((x, z), (x, z), (floor, floor + height), (width / 2, depth / 2), 10, material)
    return room


def _random_textures(material: Tensor, positions: Tensor, random: Generator) -> Tensor:
    """(P, 3) albedo. Each material blends two colours by the product of two waves: plain, grain, stripes or checks."""
    count = int(material.max()) + 1
    hsv = random.uniform([0, 0, 0.2], [1, 0.75, 1], (count, 3))
    colors = torch.tensor([colorsys.hsv_to_rgb(*color) for color in hsv], dtype=torch.float32)
    if random.random() < 0.4:
        colors[1:3] = colors[0]  # furniture is often of one colour
    contrast = uniform(random, -0.35, 0.35, count, 1) * (uniform(random, 0, 1, count, 1) < 0.7)
    waves = uniform(random, -1, 1, count, 6) * uniform(random, 2, 9, count, 2).square().repeat_interleave(3, 1)
    own = torch.cat([colors, contrast, uniform(random, 1, 6, count, 1), waves], 1).index_select(0, material)
    first, second = ((own[:, start : start + 3] * positions).sum(1, keepdim=True).sin() for start in (5, 8))
    return own[:, :3] * (1 + own[:, 3:4] * (own[:, 4:5] * first * second).tanh())


def _random_light(normals: Tensor, pose: Tensor, random: Generator) -> Tensor:
    """(F, 3) light from the sky and from one tinted lamp somewhere above and around the camera."""
    direction = F.normalize(uniform(random, [-1, -1.2, -1], [1, -0.1, -0.2]), dim=0) @ pose[:, :3]
    lamp = (normals @ direction).clamp(min=0)[:, None] * random.uniform(0.4, 0.8) * uniform(random, 0.85, 1.1, 3)
    return lamp + random.uniform(0.3, 0.55) * (1 + 0.25 * normals[:, 1:2])
