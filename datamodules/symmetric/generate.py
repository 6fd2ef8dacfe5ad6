"""Photographs symmetric objects under random views and lights, and writes them with their depth, already cropped."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from omegaconf import MISSING
from PIL import Image
from torch.nn import functional as F

from oneview.cameras import Axis, resize_intrinsics, rotation
from oneview.datamodules.generated import generate_once, uniform
from oneview.datamodules.mesh_folder import read_mesh_folder
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.photos.camera import FARTHEST, NEAREST, photo_intrinsics
from oneview.datamodules.splits import SPLITS
from oneview.datamodules.symmetric.heads import head
from oneview.datamodules.symmetric.objects import Painted, car, mask
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.limits import AtLeast
from oneview.meshes.files import read_centred_mesh, read_textured_mesh

_SUPERSAMPLING = 3  # odd, so that one sample lies on each pixel's centre and gives its depth


class Studio(NamedTuple):
    """The ranges of a photograph's light and backdrop."""

    ambient: tuple[float, float]
    diffuse: tuple[float, float]
    darkest_backdrop: int  # of 255, in each channel


_HARSH_STUDIO = Studio(ambient=(0.2, 0.5), diffuse=(0.4, 0.7), darkest_backdrop=0)
_SOFT_STUDIO = Studio(ambient=(0.35, 0.5), diffuse=(0.5, 0.65), darkest_backdrop=165)


@dataclass
class SubjectsConfig:
    train: Annotated[int, AtLeast(1)] = 10_000  # how many pictures are drawn for training
    held_out: Annotated[int, AtLeast(1)] = 300  # the same for each of val and test
    side: Literal[64, 128, 256] = 64  # the pictures' size in pixels
    seed: Annotated[int, AtLeast(0)] = 0  # decides the pictures
    subject: Literal["masks", "heads"] = "masks"  # what they show


@dataclass
class HeadsConfig(SubjectsConfig):
    subject: Literal["heads"] = "heads"


@dataclass
class CarsConfig:
    meshes: Path = MISSING  # a folder, searched at any depth
    front: Axis = "+x"  # in the files' frame. These defaults are ShapeNetCore v1's; v2's front is -z
    up: Axis = "+y"
    views: Annotated[int, AtLeast(1)] = 10
    side: Literal[64, 128, 256] = 64
    seed: Annotated[int, AtLeast(0)] = 0
    split: Literal["auto", "drawn"] = "auto"  # drawn ignores folders that are named after the parts
    textures: bool = False  # draw the files' own colours and textures, in place of random ones


def generate_subjects(root: Path, config: SubjectsConfig) -> None:
    """Fill `root` with pictures of carnival masks or of heads, unless it is already complete."""

    def fill() -> None:
        counts = {"train": config.train, "val": config.held_out, "test": config.held_out}
        shots = [(split, number) for split, count in counts.items() for number in range(count)]
        parallel_map(partial(_write_subject, root, config), shots, "Drawing objects")

    generate_once(root, config, fill)


def generate_cars(root: Path, config: CarsConfig) -> None:
    """Fill `root` with pictures of the user's meshes, unless it is already complete. No shape is in two splits."""
    if config.front[1] == config.up[1]:
        raise InputError(f"front={config.front} and up={config.up} must be different axes.")
    meshes = read_mesh_folder(config.meshes.expanduser(), config.split, config.textures)

    def fill() -> None:
        cars = [(split, path) for split, paths in meshes.splits.items() for path in paths]
        parallel_map(partial(_write_car, root, config), list(enumerate(cars)), "Drawing objects")

    generate_once(root, config, fill, inputs=meshes.digest)


def _write_subject(root: Path, config: SubjectsConfig, shot: tuple[str, int]) -> None:
    split, number = shot
    random = np.random.default_rng([config.seed, SPLITS.index(split), number])
    make, studio = (head, _SOFT_STUDIO) if config.subject == "heads" else (mask, _HARSH_STUDIO)
    _save(root / split, number, *photograph(make(random), config.side, random, studio))


def _write_car(root: Path, config: CarsConfig, job: tuple[int, tuple[str, Path]]) -> None:
    car_number, (split, path) = job
    mesh, _ = read_centred_mesh(path)
    paint = read_textured_mesh(path) if config.textures else None
    for number in range(car_number * config.views, (car_number + 1) * config.views):
        random = np.random.default_rng([config.seed, SPLITS.index(split), number])
        subject = car(mesh, config.front, config.up, random)
        if paint:
            subject = subject._replace(albedo=torch.ones_like(subject.albedo), paint=paint)
        _save(root / split, number, *photograph(subject, config.side, random))


def _save(folder: Path, number: int, image: Image.Image, depth: Image.Image) -> None:
    for kind, picture in (("image", image), ("depth", depth)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        picture.save(folder / kind / f"{number:06}_{kind}.png")


def photograph(
    subject: Painted, side: int, random: Generator, studio: Studio = _HARSH_STUDIO
) -> tuple[Image.Image, Image.Image]:
    """Return a picture of the subject, on a backdrop that fades between random colours, and its depth image."""
    pitch, yaw, roll = random.uniform(-1, 1, 3) * [15, 35, 10]
    turn = rotation("z", roll) @ rotation("y", yaw) @ rotation("x", pitch)
    vertices = subject.mesh.vertices @ turn.T + uniform(random, [-0.006, -0.006, 1], [0.006, 0.006, 1])
    fine_size = side * _SUPERSAMPLING, side * _SUPERSAMPLING
    intrinsics = resize_intrinsics(photo_intrinsics(side), (side, side), fine_size)
    hit = rasterize(vertices[None], subject.mesh.faces, intrinsics, fine_size)

    normals = subject.normals @ turn.T
    normals *= (normals * vertices).sum(1, keepdim=True).sign()  # away from the camera, as the light travels
    light_direction = F.normalize(uniform(random, [-0.9, -0.9, 1], [0.9, 0.9, 1]), dim=0)
    ambient = random.uniform(*studio.ambient)
    diffuse = random.uniform(*studio.diffuse)
    colors = subject.albedo * (ambient + diffuse * (normals @ light_direction).clamp(min=0)[:, None])

    corner_colors = Image.fromarray(random.integers(studio.darkest_backdrop, 256, size=(2, 2, 3), dtype=np.uint8))
    picture = corner_colors.resize(fine_size, Image.Resampling.BILINEAR)
    lit = hit.interpolate(colors) * (subject.paint.albedo(hit) if subject.paint else 1)
    drawn = (lit[0].clamp(0, 1) * 255).round().byte()
    picture.paste(Image.fromarray(drawn.numpy()), mask=Image.fromarray(hit.mask[0].numpy()))

    centres = slice(_SUPERSAMPLING // 2, None, _SUPERSAMPLING)
    grey = (FARTHEST - hit.depth) / (FARTHEST - NEAREST) * 255 * hit.mask
    depth = grey[0, centres, centres].round().clamp(0, 255).to(torch.uint8)
    return picture.reduce(_SUPERSAMPLING), Image.fromarray(depth.numpy())
