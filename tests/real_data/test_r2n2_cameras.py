"""Real R2N2 renderings, with their voxels or surface points, from ONEVIEW_SAMPLES."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import distance_transform_edt, map_coordinates

from oneview.cameras import transform_points
from oneview.datamodules.shapenet.camera import r2n2_intrinsics, read_poses
from oneview.meshes.binvox import read_binvox

pytestmark = pytest.mark.skipif("ONEVIEW_SAMPLES" not in os.environ, reason="ONEVIEW_SAMPLES is not set")
ROOT = Path(os.environ.get("ONEVIEW_SAMPLES", ""), "data/shapenet")


@pytest.mark.parametrize(
    "model", ["03636649/lamp", "02691156/plane", "03001627/chair", "02958343/1a0bc9ab92c915167ae33d942430658c"]
)
def test_the_true_shape_projects_onto_every_silhouette(model):
    if (path := ROOT / "ShapeNetVox32" / model / "model.binvox").exists():
        occupied, _, scale = read_binvox(path)
        points = ((occupied.nonzero().flip(1) + 0.5) / 32 - 0.5) * scale  # these grids are centred
    else:
        points = torch.tensor(np.loadtxt(ROOT / "surface_points" / model / "model.xyz")).float()
    folder = ROOT / "ShapeNetRendering" / model / "rendering"
    poses, shares = read_poses(folder / "rendering_metadata.txt"), []
    for view, pose in enumerate(poses):
        x, y, z = r2n2_intrinsics(137) @ transform_points(points, pose).T
        outside = distance_transform_edt(np.asarray(Image.open(folder / f"{view:02}.png"))[..., 3] == 0)
        shares.append((map_coordinates(outside, [y / z, x / z], order=1, mode="nearest") <= 2).mean())
    assert len(shares) == 24 and min(shares) >= 0.99
