import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from oneview.datamodules.base import Draw
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet import datamodule, prepare
from oneview.datamodules.shapenet.camera import r2n2_intrinsics, r2n2_poses
from oneview.datamodules.shapenet.layout import SPLIT_FILE, read_split
from oneview.errors import InputError


def load(root, classes=(), flip=False):
    return datamodule.ShapeNetDataModule(MeshDataConfig(root, classes=list(classes), short_side=137, flip=flip))


@pytest.fixture
def root(renderings, tmp_path):
    return shutil.copytree(renderings, tmp_path / "data")


def test_a_worked_camera():
    theirs = [[-0.6814, 0, 0.7319, 0], [0.3510, 0.8775, 0.3269, 0], [-0.6422, 0.4797, -0.5979, -1.6217]]
    pose = r2n2_poses(torch.tensor([[222.956664706, 28.6626066017, 0.926673522361]]))[0]
    assert_close(pose * torch.tensor([[1], [-1], [-1]]), torch.tensor(theirs), atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", [0, 1], ids=["as it is", "mirrored"])
def test_points_lie_on_the_object_and_in_its_solids_box(renderings, seed):
    view = load(renderings, flip=True).parts["train"][Draw(8, seed)]
    x, y, z = r2n2_intrinsics(137) @ view.points.T
    assert view.image.any(0)[(y / z).round().long(), (x / z).round().long()].float().mean() > 0.93
    in_cube = view.points @ view.camera_to_solid[:, :3].T + view.camera_to_solid[:, 3]
    assert_close(in_cube.abs().amax(0), torch.ones(3), atol=0.01, rtol=0)
    assert_close(view.side, (view.points.amax(0) - view.points.amin(0)).max(), rtol=0.03, atol=0)


def test_the_split_file_is_obeyed_view_by_view(root):
    split = {
        "train": {"bed": {"train_00000": [1]}, "chair": {"train_00002": [0]}},
        "test": {"bed": {"train_00000": [0]}},
    }
    (root / SPLIT_FILE).write_text(json.dumps(split))
    parts = load(root, ["bed"]).parts
    assert {name: part.view_of.tolist() for name, part in parts.items()} == {"train": [1], "test": [0]}
    with pytest.raises(InputError, match="has no synset 3001627"):
        load(root, ["3001627"])


def test_the_authors_preprocessed_folders_give_the_same_samples(root):
    expected = load(root).parts["train"][3]
    for model in (model for part in read_split(root, []).values() for model in part):
        new, (names, poses), mesh = model._replace(processed=True), model.read_views(), model.read_mesh()
        shutil.copytree(model.image_folder, new.image_folder)
        extrinsics = torch.cat([poses * torch.tensor([[1], [-1], [-1]]), torch.eye(4)[3:].expand(len(poses), 1, 4)], 1)
        torch.save({"image_list": names, "extrinsics": extrinsics}, new.camera_file)
        torch.save({"verts": mesh.vertices, "faces": mesh.faces}, new.mesh_file, _use_new_zipfile_serialization=False)
    for name in ("ShapeNetRendering", "ShapeNetCore.v1"):
        shutil.rmtree(root / name)
    assert_close(load(root).parts["train"][3], expected)


def test_a_binvox_file_replaces_the_solid(root):
    path = next(iter(read_split(root, [])["train"])).voxel_file
    grid = np.zeros((4, 4, 4), np.uint8)  # x, z, y
    grid[1, 1:3, 1:3] = grid[2, 1:3, 1] = 1
    path.parent.mkdir(parents=True)
    path.write_bytes(b"#binvox 1\ndim 4 4 4\ndata\n" + np.stack([grid.ravel(), np.ones(64, np.uint8)], 1).tobytes())
    expected = torch.ones(64, 64, 64, dtype=torch.bool)
    expected[:, 32:, 32:] = False
    assert load(root).parts["train"][0].solid.equal(expected)


def test_every_bad_file_is_named_and_preparing_carries_on(root, renderings, monkeypatch):
    first, second, third, *_ = read_split(root, [])["train"]
    first.mesh_file.unlink()
    (first.image_folder / "00.png").write_text("nothing")
    Image.new("RGB", (9, 8)).save(second.image_folder / "01.png")
    third.camera_file.write_text("1 2 x\n")
    with pytest.raises(
        InputError, match=r"(?s)00.png is not a readable.*model.obj is missing.*not square.*must have a line"
    ):
        load(root).prepare_data()
    shutil.copytree(renderings, root, dirs_exist_ok=True)
    prepared, fill = [], prepare._fill
    monkeypatch.setattr(prepare, "_fill", lambda model, folder: prepared.append(model) or fill(model, folder))
    load(root).parts["train"]
    assert prepared[:3] == [first, second, third] and not set(prepared[3:]) & set(read_split(root, [])["train"])
    with pytest.raises(InputError, match=r"lacks pix2mesh.*shapenet\.org"):
        load(root / "elsewhere")
