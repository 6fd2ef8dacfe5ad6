"""Real Pix3D records. ONEVIEW_SAMPLES names a folder whose `data/pix3d` holds a few, in the raw layout."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch

from oneview.config import load_config
from oneview.datamodules.base import Draw
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.kernels import rasterize
from oneview.lightning_modules.meshrcnn.scenes.detector import Regions
from oneview.lightning_modules.meshrcnn.scenes.targets import Targets
from oneview.meshes.voxelize import cells_with_points

pytestmark = pytest.mark.skipif("ONEVIEW_SAMPLES" not in os.environ, reason="ONEVIEW_SAMPLES is not set")
SAMPLES = Path(os.environ.get("ONEVIEW_SAMPLES", ""), "data").absolute()


@pytest.fixture(scope="module")
def dataset():
    config = load_config("meshrcnn_pix3d", [f"data.root={SAMPLES / 'pix3d'}", "data.split=all", "data.flip=false"])
    return Pix3DDataModule(config.data).parts["test"]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("number", [0, 1])
def test_our_render_of_the_true_mesh_matches_its_mask(dataset, monkeypatch, number, mirrored):
    size = dataset.records[number].size
    monkeypatch.setattr(dataset.config, "short_side", min(size))
    scene = dataset.load(number, mirrored, resize_masks=False)
    vertices, faces = scene.bodies[0].mesh
    drawn, mask = rasterize(vertices[None], faces, scene.intrinsics, size).mask[0], scene.masks[0] > 0
    assert (drawn & mask).sum() / (drawn | mask).sum() >= 0.99


@pytest.mark.parametrize("number", [0, 1])
def test_voxel_targets_agree_with_the_datasets_own_voxels(dataset, number):
    entry = json.loads((SAMPLES / "pix3d/pix3d.json").read_text())[number]
    cells = np.argwhere(scipy.io.loadmat(SAMPLES / "pix3d" / entry["voxel"])["voxel"])[:, [0, 2, 1]] * [1, 1, -1]
    cells = cells - (cells.min(0) + cells.max(0)) / 2
    points = cells / (2 * np.linalg.norm(cells, axis=1).max()) @ np.array(entry["rot_mat"]).T + entry["trans_mat"]
    scene, zero = dataset[Draw(number, 0)], torch.tensor([0])
    targets = Targets([scene], Regions(scene.boxes, zero, scene.labels, zero))
    theirs = cells_with_points(targets.frustums.from_camera(torch.tensor(points * [-1, -1, 1]).float())[None], 24)
    ours = targets.voxels(1, 24)
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.9


def test_real_labels_agree_with_each_other():
    config = load_config("meshrcnn_pix3d", [f"data.root={SAMPLES / 'pix3d_sample'}", "data.split=sample"])
    data = Pix3DDataModule(config.data)
    assert len(data.parts["test"]) == 31 and data.skipped == {"test": 0} and data.mask_iou["test"] > 0.95
