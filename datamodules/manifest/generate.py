"""Photographs a folder of the user's meshes in random rooms, and writes a manifest."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from omegaconf import MISSING
from PIL import Image

from oneview.cameras import AXES, Axis, rotation
from oneview.datamodules.furniture.scene import photograph
from oneview.datamodules.generated import generate_once
from oneview.datamodules.manifest.records import MANIFEST
from oneview.datamodules.mesh_folder import MeshFolder, class_of, read_mesh_folder
from oneview.datamodules.parallel import parallel_stream
from oneview.datamodules.pix3d.records import SENSOR_WIDTH_MM
from oneview.datamodules.pix3d.selection import check_spellings
from oneview.datamodules.splits import SPLITS
from oneview.errors import InputError
from oneview.files import write_json
from oneview.limits import AtLeast, Between
from oneview.meshes.batch import Mesh, normalized
from oneview.meshes.files import read_centred_mesh, read_mesh, read_textured_mesh, write_mesh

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
    split: Literal["auto", "drawn"] = "auto"  # drawn ignores folders that are named after the parts
    textures: bool = False  # draw the files' own colours and textures, in place of random ones


class _Job(NamedTuple):
    split: str
    number: int  # of the mesh, in its split
    source: Path
    category: str
    views: range

    @property
    def mesh_file(self) -> str:
        return f"meshes/{self.split}_{self.number}.ply"


def generate_mesh_scenes(root: Path, config: MeshScenesConfig) -> None:
    """Fill `root`, unless it is already complete. No shape is in two splits, so the scores are of unseen shapes."""
    if config.front and config.front[1] == config.up[1]:
        raise InputError(f"front={config.front} and up={config.up} must be different axes.")
    folder = config.meshes.expanduser()
    meshes = read_mesh_folder(folder, config.split, config.textures)
    classes = {class_of(path, folder, config.split) for paths in meshes.splits.values() for path in paths}
    check_spellings(classes, str(folder))
    generate_once(root, config, partial(_fill, root, config, meshes), inputs=meshes.digest)


def _fill(root: Path, config: MeshScenesConfig, meshes: MeshFolder) -> None:
    jobs = []
    for split, paths in meshes.splits.items():
        scenes = config.scenes if split == "train" else config.scenes * _HELD_OUT_SHARE
        views = range(max(round(scenes / len(paths)), 1))
        for number, path in enumerate(paths):
            category = class_of(path, config.meshes.expanduser(), config.split)
            jobs += [_Job(split, number, path, category, views[n : n + _SCENES_A_JOB]) for n in views[::_SCENES_A_JOB]]
            write_mesh(root / jobs[-1].mesh_file, _upright(read_centred_mesh(path)[0], config))
    results = parallel_stream(partial(_write_scenes, root, config), jobs, "Drawing scenes", chunk=1)
    write_json(root / MANIFEST, [entry for entries in results for entry in entries], indent=1)


def _upright(mesh: Mesh, config: MeshScenesConfig) -> Mesh:
    """Turn a mesh into the rooms' frame: y up, and the front towards -z."""
    up = AXES[config.up]
    back = -AXES[config.front] if config.front else up.roll(1)
    axes = torch.stack([torch.linalg.cross(up, back), up, back])
    return normalized(Mesh(mesh.vertices @ axes.T, mesh.faces))


def _write_scenes(root: Path, config: MeshScenesConfig, job: _Job) -> list[dict[str, Any]]:
    """Write some photos and masks of one mesh, and return their entries for the manifest."""
    vertices, faces = read_mesh(root / job.mesh_file)
    materials = faces.new_zeros(len(faces))
    paint = read_textured_mesh(job.source) if config.textures else None
    entries = []
    for view in job.views:
        random = np.random.default_rng([config.seed, SPLITS.index(job.split), job.number, view])
        turn = rotation("y", 0 if config.front else random.uniform(0, 360))
        photo = photograph(Mesh(vertices @ turn.T, faces), materials, config.side, random, paint)
        if not photo.mask.any():  # a flat mesh, edge on
            continue
        name = f"{job.split}_{job.number}_{view}"
        image_file = f"images/{name}.jpg"
        mask_file = f"masks/{name}.png"
        for file, picture in ((image_file, photo.image), (mask_file, Image.fromarray(photo.mask.numpy()))):
            (root / file).parent.mkdir(exist_ok=True)
            picture.save(root / file, quality=92)
        labels = {
            "class": job.category,
            "mask": mask_file,
            "mesh": job.mesh_file,
            "rotation": (photo.pose[:, :3] @ turn).tolist(),
            "translation": photo.pose[:, 3].tolist(),
        }
        focal_length = photo.focal_length_mm * config.side / SENSOR_WIDTH_MM
        entries.append({"image": image_file, "part": job.split, "focal_length": focal_length, "objects": [labels]})
    return entries
