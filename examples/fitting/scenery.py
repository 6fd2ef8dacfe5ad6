"""What the three fitting examples share: their subjects, their cameras and their pictures."""

import math

import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F
from torchvision.transforms.functional import to_pil_image, to_tensor

from oneview.cameras import centred_intrinsics, look_at, transform_points
from oneview.kernels import rasterize
from oneview.meshes import Mesh, Meshes, cubify, read_mesh
from oneview.meshes.batch import area_vectors, normalized

SIDE = 240  # of a panel


def target_mesh(paths):
    """Read the mesh in `paths`, with y up, or else build an armchair. Its box gets a diagonal of 1."""
    if paths:
        return normalized(read_mesh(paths[0]))
    solid = torch.zeros(10, 11, 11, dtype=torch.bool)  # z, y, x
    solid[:, :4] = True  # the seat
    solid[:3] = True  # the back
    solid[:, :7, :2] = solid[:, :7, -2:] = True  # the arms
    return normalized(cubify(solid[None]).unpack()[0])


def dice():
    """Return a cube, the UVs (F, 3, 2) of its corners, and a texture with a panel for each of its six sides."""
    mesh = normalized(cubify(torch.ones(1, 1, 1, 1, dtype=torch.bool)).unpack()[0])
    normals = area_vectors(*mesh)
    axis = normals.abs().argmax(1)
    in_side = (
        (mesh.vertices[mesh.faces] > 0).float().take_along_dim((axis[:, None, None] + torch.tensor([1, 2])) % 3, 2)
    )
    panel = torch.stack([axis, normals.sum(1) > 0], 1)[:, None]
    uv = (panel + in_side) / torch.tensor([3, 2])

    texture = Image.new("RGB", (96, 64))
    draw = ImageDraw.Draw(texture)
    for number, color in enumerate(["#e4572e", "#29335c", "#f3a712", "#669bbc", "#4c956c", "#8e5572"]):
        left, top = 32 * (number % 3), 32 * (number // 3)
        draw.rectangle([left, top, left + 32, top + 32], color)
        draw.text((left + 16, top + 16), str(number + 1), "white", anchor="mm", font_size=24)
    return mesh, uv, to_tensor(texture).permute(1, 2, 0)


def ring_of_eyes(count):
    """Return (count, 3) places around the origin at a distance of 2, from below, level and above in turn."""
    numbers = torch.arange(count)
    azimuths = 2 * math.pi * (numbers + 0.3) / count
    heights = torch.tensor([-0.6, 0.8, 0.1])[numbers % 3]
    return 2 * F.normalize(torch.stack([azimuths.sin(), heights, azimuths.cos()], 1))


def ring_of_cameras(count):
    return look_at(ring_of_eyes(count))


@torch.no_grad()
def picture(meshes):
    """Draw meshes side by side, shaded flat."""
    panels = []
    for mesh in map(Meshes.of, meshes):
        seen = Mesh(transform_points(mesh.vertices, look_at([1.1, 0.9, 1.5])), mesh.topology.faces)
        hit = rasterize(seen, None, centred_intrinsics(2 * SIDE, (SIDE, SIDE)), (SIDE, SIDE))
        light = (F.normalize(area_vectors(*seen)) @ torch.tensor([0.3, 0.6, 0.74])).abs()
        colors = (0.3 + 0.7 * light[hit.face_index, None]) * torch.tensor([0.55, 0.72, 0.95])
        panels.append(hit.antialias(colors.where(hit.mask[..., None], 1))[0])
    return row_of(panels)


def row_of(images):
    """Put images (H, W, 3) side by side, at one height."""
    resized = [
        F.interpolate(image.detach().permute(2, 0, 1)[None], scale_factor=SIDE / len(image))[0] for image in images
    ]
    return to_pil_image(torch.cat([F.pad(image, (4, 4), value=1) for image in resized], 2).clamp(0, 1))
