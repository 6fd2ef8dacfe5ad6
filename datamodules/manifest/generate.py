"""Photographs a folder of the user's meshes in random rooms, and writes a manifest."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from omegaconf import MISSING
from PIL import Image

from oneview.cameras import AXES, Axis
from oneview.datamodules.furniture.parts import FRAME, SOFT
from oneview.datamodules.generated import generate_once, one_of
from oneview.datamodules.interiors.parts import Piece
from oneview.datamodules.interiors.photograph import photograph
from oneview.datamodules.interiors.pictures import Backdrops, find_backdrops
from oneview.datamodules.interiors.staging import place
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
from oneview.meshes.export import write_mesh
from oneview.meshes.files import read_centred_mesh, read_mesh, read_textured_mesh
from oneview.terminal import listing, say

_HELD_OUT_SHARE = 0.025  # of the scenes, for each of val and test
_SCENES_A_JOB = 32
_DIAGONALS = 1.0, 2.5  # in metres, the range of sizes that a mesh is drawn at


@dataclass
class MeshScenesConfig:
    meshes: Path = MISSING  # a folder. The first subfolder that a mesh is in is its class, which is otherwise "object"
    up: Axis = "+y"  # in the files' frame
    front: Axis | None = None  # if you give it, most views are from the front
    fronts: dict[str, Axis] = field(default_factory=dict)  # for the classes that differ, as in fronts.sofa=-x
    scenes: Annotated[int, AtLeast(1)] = 4000
    side: Annotated[int, Between(32, 4096)] = 256
    seed: Annotated[int, AtLeast(0)] = 0
    split: Literal["auto", "drawn"] = "auto"  # drawn ignores folders that are named after the parts
    textures: bool = False  # draw the files' own colours and textures, in place of random ones
    backdrops: Path | None = None  # a folder of photos that show none of the classes, for scenes to stand before

    def front_of(self, category: str) -> Axis | None:
        return self.fronts.get(category, self.front)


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
    for front in (config.front, *config.fronts.values()):
        if front and front[1] == config.up[1]:
            raise InputError(f"The front {front} and up={config.up} must be different axes.")
    folder = config.meshes.expanduser()
    meshes = read_mesh_folder(folder, config.split, config.textures, has_classes=True)
    classes = {class_of(path, folder, config.split) for paths in meshes.splits.values() for path in paths}
    check_spellings(classes, str(folder))
    if unknown := sorted(config.fronts.keys() - classes):
        raise InputError(f"fronts.{unknown[0]} names no class of {folder}, which has {', '.join(sorted(classes))}.")
    if untrained := sorted(classes - {class_of(path, folder, config.split) for path in meshes.splits.get("train", [])}):
        say(f"These classes have no training mesh, so a model cannot learn them:{listing(untrained)}")
    backdrops = find_backdrops(config.backdrops)
    inputs = meshes.digest + (backdrops.digest or "")
    generate_once(root, config, partial(_fill, root, config, meshes, backdrops), inputs)


def _fill(root: Path, config: MeshScenesConfig, meshes: MeshFolder, backdrops: Backdrops) -> None:
    jobs = []
    for split, paths in meshes.splits.items():
        scenes = config.scenes if split == "train" else config.scenes * _HELD_OUT_SHARE
        views = range(max(round(scenes / len(paths)), 1))
        for number, path in enumerate(paths):
            category = class_of(path, config.meshes.expanduser(), config.split)
            jobs += [_Job(split, number, path, category, views[n : n + _SCENES_A_JOB]) for n in views[::_SCENES_A_JOB]]
            write_mesh(
                root / jobs[-1].mesh_file, _upright(read_centred_mesh(path)[0], config.up, config.front_of(category))
            )
    results = parallel_stream(partial(_write_scenes, root, config, backdrops), jobs, "Drawing scenes", chunk=1)
    entries = [entry for entries in results for entry in entries]
    np.random.default_rng(config.seed).shuffle(entries)  # or validating on the first few would see only some classes
    write_json(root / MANIFEST, entries, indent=1)


def _upright(mesh: Mesh, up_axis: Axis, front: Axis | None) -> Mesh:
    """Turn a mesh into the rooms' frame: y up, and the front towards -z."""
    up = AXES[up_axis]
    back = -AXES[front] if front else up.roll(1)
    axes = torch.stack([torch.linalg.cross(up, back), up, back])
    return normalized(Mesh(mesh.vertices @ axes.T, mesh.faces))


def _write_scenes(root: Path, config: MeshScenesConfig, backdrops: Backdrops, job: _Job) -> list[dict[str, Any]]:
    """Write some photos and masks of one mesh, and return their entries for the manifest."""
    vertices, faces = read_mesh(root / job.mesh_file)
    lowest = torch.tensor([0, vertices[:, 1].min(), 0])
    usual_azimuth = None if config.front_of(job.category) is None else 0
    paint = read_textured_mesh(job.source) if config.textures else None
    entries = []
    for view in job.views:
        random = np.random.default_rng([config.seed, SPLITS.index(job.split), job.number, view])
        scale = random.uniform(*_DIAGONALS)
        standing = Mesh((vertices - lowest) * scale, faces)
        materials = faces.new_full((len(faces),), one_of(random, [FRAME, SOFT]))
        piece = Piece(job.category, standing, standing, materials)
        photo = photograph([place(piece)], config.side, random, backdrops.photos, usual_azimuth, paint)
        if not photo.sightings:  # a flat mesh, edge on
            continue
        _, mask, pose, _ = photo.sightings[0]
        name = f"{job.split}_{job.number}_{view}"
        image_file = f"images/{name}.jpg"
        mask_file = f"masks/{name}.png"
        for file, picture in ((image_file, photo.image), (mask_file, Image.fromarray(mask.numpy()))):
            (root / file).parent.mkdir(exist_ok=True)
            picture.save(root / file, quality=92)
        labels = {
            "class": job.category,
            "mask": mask_file,
            "mesh": job.mesh_file,
            "rotation": pose[:, :3].tolist(),
            "translation": (pose[:, 3] / scale - pose[:, :3] @ lowest).tolist(),
        }
        focal_length = photo.focal_length_mm * config.side / SENSOR_WIDTH_MM
        entries.append({"image": image_file, "part": job.split, "focal_length": focal_length, "objects": [labels]})
    return entries
