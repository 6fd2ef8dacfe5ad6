"""Photographs symmetric objects under random views and lights, and writes them with their depth, already cropped."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.random import Generator
from omegaconf import MISSING
from PIL import Image
from torch.nn import functional as F

from oneview.cameras import Axis, resize_intrinsics, rotation
from oneview.datamodules.generated import generate_once, uniform
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.photos.camera import FARTHEST, NEAREST, photo_intrinsics
from oneview.datamodules.splits import PARTS, divide
from oneview.datamodules.symmetric.objects import Painted, car, mask
from oneview.errors import InputError
from oneview.files import find_files
from oneview.kernels import rasterize
from oneview.limits import AtLeast
from oneview.meshes.files import MESH_SUFFIXES

_SUPERSAMPLING = 3  # odd, so that one sample lies on each pixel's centre and gives its depth


@dataclass
class MasksConfig:
    train: Annotated[int, AtLeast(1)] = 10_000
    held_out: Annotated[int, AtLeast(1)] = 300  # in each of val and test
    side: Literal[64, 128, 256] = 64
    seed: Annotated[int, AtLeast(0)] = 0


@dataclass
class CarsConfig:
    meshes: Path = MISSING  # a folder, searched at any depth
    front: Axis = "+x"  # in the files' frame. These defaults are ShapeNetCore v1's; v2's front is -z
    up: Axis = "+y"
    views: Annotated[int, AtLeast(1)] = 10
    side: Literal[64, 128, 256] = 64
    seed: Annotated[int, AtLeast(0)] = 0


Shot = tuple[str, int, Callable[[Generator], Painted]]  # part, number, and what makes the object


def generate_masks(root: Path, config: MasksConfig) -> None:
    counts = zip(PARTS, (config.train, config.held_out, config.held_out), strict=True)
    _generate(root, config, [(part, number, mask) for part, count in counts for number in range(count)])


def generate_cars(root: Path, config: CarsConfig) -> None:
    """The meshes are divided 8:1:1, so no car is in two parts."""
    folder = config.meshes.expanduser()
    paths, shots = find_files(folder, MESH_SUFFIXES), list[Shot]()
    if len(paths) < len(PARTS) or config.front[1] == config.up[1]:
        raise InputError(f"Give at least 3 mesh files, and different axes for front and up. {folder} has {len(paths)}.")
    for part, own in divide(paths, folder).items():
        for path in own:
            make = partial(car, path, config.front, config.up)
            shots += [(part, len(shots) + view, make) for view in range(config.views)]
    _generate(root, config, shots)


def _generate(root: Path, config: MasksConfig | CarsConfig, shots: list[Shot]) -> None:
    def fill() -> None:
        parallel_map(partial(_write_shot, root, config.side, config.seed), shots, "Drawing objects")

    generate_once(root, config, fill)


def _write_shot(root: Path, side: int, seed: int, shot: Shot) -> None:
    part, number, make = shot
    random = np.random.default_rng([seed, PARTS.index(part), number])
    for kind, picture in zip(("image", "depth"), photograph(make(random), side, random), strict=True):
        (root / part / kind).mkdir(parents=True, exist_ok=True)
        picture.save(root / part / kind / f"{number:06}_{kind}.png")


def photograph(subject: Painted, side: int, random: Generator) -> tuple[Image.Image, Image.Image]:
    """The picture, on a backdrop that fades between random colours, and its depth image."""
    pitch, yaw, roll = random.uniform(-1, 1, 3) * [15, 35, 10]
    turn = rotation("z", roll) @ rotation("y", yaw) @ rotation("x", pitch)
    vertices = subject.mesh.vertices @ turn.T + uniform(random, [-0.006, -0.006, 1], [0.006, 0.006, 1])
    fine = side * _SUPERSAMPLING, side * _SUPERSAMPLING
    intrinsics = resize_intrinsics(photo_intrinsics(side), (side, side), fine)
    hit = rasterize(vertices[None], subject.mesh.faces, intrinsics, fine)

    normals = subject.normals @ turn.T
    normals *= (normals * vertices).sum(1, keepdim=True).sign()  # away from the camera, as the light travels
    facing = (normals @ F.normalize(uniform(random, [-0.9, -0.9, 1], [0.9, 0.9, 1]), dim=0)).clamp(min=0)
    colors = subject.albedo * (random.uniform(0.2, 0.5) + random.uniform(0.4, 0.7) * facing[:, None])
    backdrop = Image.fromarray(random.integers(256, size=(2, 2, 3), dtype=np.uint8))
    picture = backdrop.resize(fine, Image.Resampling.BILINEAR)
    drawn = Image.fromarray((hit.interpolate(colors)[0].clamp(0, 1) * 255).round().byte().numpy())
    picture.paste(drawn, mask=Image.fromarray(hit.mask[0].numpy()))

    centres = slice(_SUPERSAMPLING // 2, None, _SUPERSAMPLING)
    grey = ((FARTHEST - hit.depth) / (FARTHEST - NEAREST) * 255 * hit.mask)[0, centres, centres]
    return picture.reduce(_SUPERSAMPLING), Image.fromarray(grey.round().clamp(0, 255).to(torch.uint8).numpy())
