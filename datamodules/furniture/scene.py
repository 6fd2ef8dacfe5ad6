"""Photographs a plain mesh in a bare room, or alone. The world frame is the mesh's own: y up, the front facing -z."""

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


class Sighting(NamedTuple):
    """The labels of one piece in a photo."""

    number: int  # among the pieces that were photographed
    mask: Tensor  # (H, W) booleans. As in Pix3D, it includes what other things hide
    pose: Tensor  # (3, 4), from the piece's frame into our camera frame
    occluded: bool


class Photo(NamedTuple):
    image: Image.Image
    focal_length_mm: float
    sightings: list[Sighting]


def photograph(mesh: Mesh, materials: Tensor, side: int, random: Generator) -> Photo:
    """Take a `side` x `side` picture of `mesh`, whose faces have the (F,) `materials`, in a random room."""
    size = (side, side)
    focal_length_mm = random.uniform(28, 70)
    intrinsics = centred_intrinsics(focal_length_mm * side / SENSOR_WIDTH_MM, size)
    pose = _random_pose(mesh.vertices, focal_length_mm / SENSOR_WIDTH_MM, random)
    mask = _rasterize_posed(mesh, pose, intrinsics, size).mask[0]

    while True:
        room = _random_room(mesh.vertices, int(materials.max()) + 1, random)
        scene = merge([mesh, *room.parts])
        hit = _rasterize_posed(scene, pose, intrinsics, size)
        shows_room = hit.face_index[0] >= len(mesh.faces)
        hidden_share = (mask & shows_room).sum() / mask.sum().clamp(min=1)
        if hidden_share <= _MOST_HIDDEN:
            break

    scene_materials = torch.cat([materials, torch.tensor(room.materials)])
    albedo, light = _albedo_and_light(hit, scene, scene_materials, pose, random)
    colors = albedo * light
    noise = torch.from_numpy(random.standard_normal((len(colors), 1), np.float32))
    colors += noise * random.uniform(0, 0.02)
    pixels = (colors.clamp(0, 1) * 255).byte().view(side, side, 3)
    sighting = Sighting(0, mask, pose, occluded=bool(hidden_share > 0.01))
    return Photo(Image.fromarray(pixels.numpy()), focal_length_mm, [sighting])


def render_alone(
    mesh: Mesh, materials: Tensor, pose: Tensor, intrinsics: Tensor, side: int, random: Generator
) -> Image.Image:
    """Render an RGBA picture that is black and clear around the mesh."""
    hit = _rasterize_posed(mesh, pose, intrinsics, (side, side))
    albedo, light = _albedo_and_light(hit, mesh, materials, pose, random)
    colors = (albedo * light).clamp(0, 1)
    rgba = F.pad(colors, (0, 1), value=1).view(side, side, 4)
    pixels = (rgba * 255 * hit.mask[0, ..., None]).byte()
    return Image.fromarray(pixels.numpy())


def _rasterize_posed(mesh: Mesh, pose: Tensor, intrinsics: Tensor, size: tuple[int, int]) -> Hit:
    vertices = transform_points(mesh.vertices, pose)
    return rasterize(vertices[None], mesh.faces, intrinsics, size)


def _albedo_and_light(
    hit: Hit, mesh: Mesh, materials: Tensor, pose: Tensor, random: Generator
) -> tuple[Tensor, Tensor]:
    """Draw random textures and light, and return each at the pixels, as (H * W, 3)."""
    face_index = hit.face_index[0].flatten()  # (H * W,)
    positions = hit.interpolate(mesh.vertices)[0].flatten(0, 1)  # (H * W, 3)
    albedo = _random_textures(materials[face_index], positions, random)

    camera_position = -pose[:, :3].T @ pose[:, 3]
    towards_camera = camera_position - mesh.vertices[mesh.faces[:, 0]]  # (F, 3)
    normals = F.normalize(area_vectors(mesh.vertices, mesh.faces))
    normals *= (normals * towards_camera).sum(1, keepdim=True).sign()  # light the side that is seen
    return albedo, _random_light(normals, pose, random)[face_index]


def _random_pose(vertices: Tensor, focal_length: float, random: Generator) -> Tensor:
    """Draw a (3, 4) view from the front half, in which the object fills 60% to 95% of the picture."""
    azimuth = random.uniform(-80, 80)
    elevation = random.uniform(5, 40)
    roll = random.uniform(-6, 6)
    fill = random.uniform(0.6, 0.95)
    return framing_pose(vertices, (azimuth, elevation, roll), focal_length, fill, random)


def framing_pose(
    vertices: Tensor, angles: tuple[float, float, float], focal_length: float, fill: float, random: Generator
) -> Tensor:
    """Return a (3, 4) view of `vertices` around the origin, in which they reach `fill` of the way to the edge.

    Args:
        angles: the azimuth from the front, the elevation and the roll, in degrees.
        focal_length: in picture widths.
    """
    azimuth, elevation, roll = angles
    camera_rotation = rotation("z", roll) @ rotation("x", -elevation) @ rotation("y", azimuth)
    camera_rotation *= torch.tensor(FLIP_CAMERA_AXES)

    rotated = vertices @ camera_rotation.T  # (V, 3)
    off_axis = rotated[:, :2].abs().amax(1)  # (V,)
    depth_to_fit = off_axis * 2 * focal_length / fill
    distance = (depth_to_fit - rotated[:, 2]).max()
    shift = uniform(random, -0.5, 0.5, 2) * (1.05 - fill) * distance / focal_length  # may just cut the object off
    translation = torch.cat([shift, distance[None]])
    return torch.cat([camera_rotation, translation[:, None]], 1)


def _random_room(vertices: Tensor, first_material: int, random: Generator) -> Assembly:
    """Build a floor, walls, and things that stand around the object or hang behind it, each in a new material."""
    floor_y = vertices[:, 1].min().item() - 1e-3
    max_x, _, max_z = vertices.amax(0).tolist()
    wall_z = max_z + random.uniform(0.1, 1.2)
    room_span = (-_ROOM_RADIUS, _ROOM_RADIUS)
    room = Assembly()
    room.box(room_span, (floor_y - 1, floor_y), room_span, first_material)
    room.box(room_span, (floor_y - 0.5, _ROOM_RADIUS), (-_ROOM_RADIUS, wall_z), first_material + 1)

    clutter_count = random.integers(3, 9)
    for number in range(clutter_count):
        material = first_material + 2 + number
        width = random.uniform(0.04, 0.3)
        depth = random.uniform(0.04, 0.3)
        height = random.uniform(0.04, 0.55)
        hangs_on_wall = random.random() < 0.3
        if hangs_on_wall:
            x = random.uniform(-1.5, 1.5)
            y = random.uniform(floor_y + 0.3, floor_y + 1)
            room.box(around(x, 2 * width), around(y, height), (wall_z - 0.02, wall_z), material)
            continue
        angle = random.uniform(0, 2 * np.pi)
        distance = np.hypot(max_x, max_z) + random.uniform(0.22, 0.8)
        x = distance * np.cos(angle)
        z = distance * np.sin(angle)
        if random.random() < 0.5:
            room.box(around(x, width), (floor_y, floor_y + height), around(z, depth), material)
        else:
            room.post((x, z), (x, z), (floor_y, floor_y + height), (width / 2, depth / 2), 10, material)
    return room


def _random_textures(material: Tensor, positions: Tensor, random: Generator) -> Tensor:
    """Return the (P, 3) albedo at (P, 3) `positions`, each of which has a `material`.

    A material varies its colour by the product of two plane waves, which gives grain, stripes or checks.
    """
    count = int(material.max()) + 1
    hsv = random.uniform([0, 0, 0.2], [1, 0.75, 1], (count, 3))
    colors = torch.tensor([colorsys.hsv_to_rgb(*color) for color in hsv], dtype=torch.float32)  # (M, 3)
    if random.random() < 0.4:
        colors[1:3] = colors[0]  # furniture is often of one colour
    contrast = uniform(random, -0.35, 0.35, count, 1)
    is_patterned = uniform(random, 0, 1, count, 1) < 0.7
    contrast *= is_patterned
    directions = uniform(random, -1, 1, count, 2, 3)
    frequencies = uniform(random, 2, 9, count, 2, 1).square()
    wave_vectors = directions * frequencies  # (M, 2, 3)
    sharpness = uniform(random, 1, 6, count, 1)

    phases = (wave_vectors[material] * positions[:, None]).sum(2)  # (P, 2)
    first_wave, second_wave = phases.sin().split(1, dim=1)
    pattern = (sharpness[material] * first_wave * second_wave).tanh()  # (P, 1)
    return colors[material] * (1 + contrast[material] * pattern)


def _random_light(normals: Tensor, pose: Tensor, random: Generator) -> Tensor:
    """Return (F, 3) light from the sky and from one tinted lamp somewhere above and around the camera."""
    lamp_in_camera = F.normalize(uniform(random, [-1, -1.2, -1], [1, -0.1, -0.2]), dim=0)
    lamp_in_world = lamp_in_camera @ pose[:, :3]
    diffuse = (normals @ lamp_in_world).clamp(min=0)[:, None]  # (F, 1)
    strength = random.uniform(0.4, 0.8)
    tint = uniform(random, 0.85, 1.1, 3)
    sky = random.uniform(0.3, 0.55) * (1 + 0.25 * normals[:, 1:2])  # (F, 1), brighter on what faces up
    return diffuse * strength * tint + sky
