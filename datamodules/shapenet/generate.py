"""Writes generated furniture as ShapeNet and R2N2 store theirs, so that the real loader reads it."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from oneview.cameras import rotation
from oneview.datamodules.furniture.generate import FurnitureConfig, random_piece
from oneview.datamodules.furniture.scene import render_alone
from oneview.datamodules.generated import generate_once, uniform
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.shapenet.camera import r2n2_intrinsics, r2n2_poses
from oneview.datamodules.shapenet.layout import SPLIT_FILE, Model
from oneview.errors import InputError
from oneview.files import write_json
from oneview.meshes import Mesh
from oneview.meshes.export import write_mesh

# The range of R2N2's azimuths, elevations and distances.
_VIEWS_FROM = [0, 25, 0.65]
_VIEWS_TO = [360, 30, 0.95]


def generate_renderings(root: Path, config: FurnitureConfig) -> None:
    """Fill `root`, unless it is already complete. No shape is in two splits, and class names stand for synsets."""
    if config.style != "plain" or config.backdrops:
        raise InputError("Renderings show one plain piece on black, so they take no style= or backdrops=.")

    def fill() -> None:
        split_file = defaultdict[str, dict](lambda: defaultdict(dict))
        for split, count in config.shape_counts().items():
            write = partial(_write_model, root, config, split)
            for model, views in parallel_map(write, range(count), f"Drawing {split} renderings"):
                split_file[split][model.synset][model.name] = list(range(views))
        write_json(root / SPLIT_FILE, split_file)

    generate_once(root, config, fill)


def _write_model(root: Path, config: FurnitureConfig, split: str, number: int) -> tuple[Model, int]:
    category, (vertices, faces), materials, random = random_piece(config.seed, split, number)
    model = Model(root, category, f"{split}_{number:05}", processed=False)
    mesh = Mesh(vertices @ rotation("y", -90).T, faces)  # ShapeNet's front is +x
    write_mesh(model.mesh_file, mesh)
    views = uniform(random, _VIEWS_FROM, _VIEWS_TO, config.views if split == "train" else 1, 3)
    names = [f"{view:02}.png" for view in range(len(views))]
    model.image_folder.mkdir(parents=True, exist_ok=True)
    for name, pose in zip(names, r2n2_poses(views), strict=True):
        picture = render_alone(mesh, materials, pose, r2n2_intrinsics(config.side), config.side, random)
        picture.save(model.image_folder / name, compress_level=1)
    (model.image_folder / "renderings.txt").write_text("".join(f"{name}\n" for name in names))
    model.camera_file.write_text("".join(f"{a} {e} 0 {d} 25\n" for a, e, d in views.tolist()))
    return model, len(views)
