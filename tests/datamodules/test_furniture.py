import json

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from oneview.datamodules.furniture.designs import DESIGNS
from oneview.datamodules.furniture.generate import FurnitureConfig, generate_furniture
from oneview.datamodules.furniture.parts import Assembly
from oneview.errors import InputError
from oneview.meshes import Meshes, cubify, voxelize

SMALL = FurnitureConfig(train_shapes=2, val_shapes=0, test_shapes=1, views=2, side=32)


def design(name, seed):
    piece = Assembly()
    DESIGNS[name](piece, np.random.default_rng(seed))
    return piece.finish()[0]


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*") if path.is_file()}


@pytest.mark.parametrize("name", DESIGNS)
def test_designs_vary_in_parts_and_are_normalised_like_pix3d(name):
    meshes = [design(name, seed) for seed in range(12)]
    assert len({len(mesh.faces) for mesh in meshes}) > 2
    for mesh in meshes:
        low, high = mesh.vertices.aminmax(dim=0)
        assert (high - low).norm() == pytest.approx(1) and (high + low).abs().max() < 1e-6


def test_chairs_vary_in_their_number_of_holes():
    grids = voxelize(Meshes.pack([design("chair", seed) for seed in range(6)]), 64, ((-0.5,) * 3, (0.5,) * 3))
    assert len({trimesh.Trimesh(*mesh, process=False).euler_number for mesh in cubify(grids).unpack()}) > 2


def test_no_shape_is_in_two_parts(furniture):
    shapes = [path.read_bytes() for path in furniture.glob("model/*/*/model.obj")]
    assert len(set(shapes)) == len(shapes) == 17


def test_entries_follow_pix3ds_own_projection(furniture):
    for entry in json.loads((furniture / "pix3d.json").read_text()):
        vertices = trimesh.load_mesh(furniture / entry["model"]).vertices @ np.array(entry["rot_mat"]).T
        vertices += entry["trans_mat"]
        pixels = (48 - entry["focal_length"] * 96 / 32 * vertices[:, :2] / vertices[:, 2:]).clip(0, 96)
        assert np.abs(np.r_[pixels.min(0), pixels.max(0)] - entry["bbox"]).max() < 2.5
        assert np.linalg.det(entry["rot_mat"]) == pytest.approx(1)
        with Image.open(furniture / entry["mask"]) as mask:
            assert list(mask.getbbox()) == entry["bbox"]


def test_the_seed_decides_everything(tmp_path):
    for name in "ab":
        torch.manual_seed(ord(name))
        generate_furniture(tmp_path / name, SMALL)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_an_interrupted_folder_is_finished(tmp_path):
    generate_furniture(tmp_path, SMALL)
    whole = contents(tmp_path)
    for name in (".complete", "pix3d.json", "img/bed/test_00000_0.jpg"):
        (tmp_path / name).unlink()
    generate_furniture(tmp_path, SMALL)
    assert contents(tmp_path) == whole


def test_other_data_is_never_overwritten(tmp_path, furniture):
    (tmp_path / "pix3d.json").write_text("[]")
    for root in (tmp_path, furniture):
        with pytest.raises(InputError, match="already holds"):
            generate_furniture(root, SMALL)
    assert (tmp_path / "pix3d.json").read_text() == "[]"
