"""Photographs a folder of the user's meshes in random rooms, and writes a manifest."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from omegaconf import MISSING
from PIL import Image

from oneview.cameras import AXES, Axis, rotation
from oneview.datamodules.base import listing
from oneview.datamodules.furniture.scene import photograph
from oneview.datamodules.generated import generate_once
from oneview.datamodules.manifest.records import MANIFEST
from oneview.datamodules.parallel import parallel_map, parallel_stream
from oneview.datamodules.pix3d.records import SENSOR_WIDTH_MM
from oneview.datamodules.splits import PARTS, divide
from oneview.errors import InputError
from oneview.files import find_files, write_json
from oneview.limits import AtLeast, Between
from oneview.meshes.batch import Mesh, area_vectors, normalized
from oneview.meshes.files import MESH_SUFFIXES, read_mesh, write_mesh

_HELD_OUT_SHARE = 0.025  # of the scenes, for each of val and test
_SCENES_A_JOB = 32


@dataclass
class MeshScenesConfig:
    meshes: Path = MISSING  # a folder. The first subfolder that a mesh is in is its class, which is otherwise "object"
    up: Axis = "+y"  # in the files' frame
    front: Axis | None = None  # if you give it, views are from the front half only
    scenes: Annotated[int, AtLeast(1)] = 4000
    side: Annotated[int, Between(32, 4096)] = 256
    seed: Annotated[int, AtLeast(0)] = 0


def generate_mesh_scenes(root: Path, config: MeshScenesConfig) -> None:
    """The meshes are divided 8:1:1, so that the scores are of unseen shapes."""
    folder = config.meshes.expanduser()
    paths = find_files(folder, MESH_SUFFIXES)
    if len(paths) < len(PARTS) or (config.front or "+?")[1] == config.up[1]:
        raise InputError(f"Give at least 3 mesh files, and different axes for front and up. {folder} has {len(paths)}.")
    if problems := [problem for problem in parallel_map(_problem, paths, "Reading meshes") if problem]:
        raise InputError(f"Correct or remove these meshes:{listing(problems)}")

    def fill() -> None:
        jobs = []
        for part, own in divide(paths, folder).items():
            views = max(round(config.scenes * (1 if part == "train" else _HELD_OUT_SHARE) / len(own)), 1)
            for number, path in enumerate(own):
                write_mesh(root / f"meshes/{part}_{number}.ply", _upright(read_mesh(path), config))
                category = ("object", *path.relative_to(folder).parts[:-1])[:2][-1]
                jobs += [
                    (part, number, category, range(views)[n : n + _SCENES_A_JOB])
                    for n in range(0, views, _SCENES_A_JOB)
                ]
        results = parallel_stream(partial(_write_scenes, root, config), jobs, "Drawing scenes", chunk=1)
        write_json(root / MANIFEST, [entry for entries in results for entry in entries], indent=1)

    generate_once(root, config, fill)


def _problem(path: Path) -> str | None:
    try:
        return None if area_vectors(*normalized(read_mesh(path))).nan_to_num().any() else f"{path} has no surface area"
    except InputError as error:
        return str(error)


def _upright(mesh: Mesh, config: MeshScenesConfig) -> Mesh:
    """In the rooms' frame: y up, and the front towards -z."""
    up = AXES[config.up]
    back = -AXES[config.front] if config.front else up.roll(1)
    return normalized(Mesh(mesh.vertices @ torch.stack([torch.linalg.cross(up, back), up, back]).T, mesh.faces))


def _write_scenes(root: Path, config: MeshScenesConfig, job: tuple[str, int, str, range]) -> list[dict[str, Any]]:
    part, number, category, views = job
    (vertices, faces), entries = read_mesh(root / (model := f"meshes/{part}_{number}.ply")), []
    for view in views:
        random = np.random.default_rng([config.seed, PARTS.index(part), number, view])
        turn = rotation("y", 0 if config.front else random.uniform(0, 360))
        photo = photograph(Mesh(vertices @ turn.T, faces), faces.new_zeros(len(faces)), config.side, random)
        if not photo.mask.any():  # a flat mesh, edge on
            continue
        image, mask = f"images/{part}_{number}_{view}.jpg", f"masks/{part}_{number}_{view}.png"
        for file, picture in ((image, photo.image), (mask, Image.fromarray(photo.mask.numpy()))):
            (root / file).parent.mkdir(exist_ok=True)
            picture.save(root / file, quality=92)
        found = {"class": category, "mask": mask, "mesh": model, "rotation": (photo.pose[:, :3] @ turn).tolist()}
        found["translation"] = photo.pose[:, 3].tolist()
        focal_length = photo.focal_length_mm * config.side / SENSOR_WIDTH_MM
        entries.append({"image": image, "part": part, "focal_length": focal_length, "objects": [found]})
    return entries
