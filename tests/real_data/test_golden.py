"""Outputs of the authors' code, with weights filled by a rule, from the folder `golden` in ONEVIEW_SAMPLES."""

import json
import math
import os
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.cameras import transform_points
from oneview.datamodules.photos.dataset import to_signed
from oneview.kernels import nearest_neighbors
from oneview.lightning_modules.unsup3d.config import RenderConfig
from oneview.lightning_modules.unsup3d.geometry import Camera, view_matrices
from oneview.runs import import_checkpoint, load_run

pytestmark = pytest.mark.skipif("ONEVIEW_SAMPLES" not in os.environ, reason="ONEVIEW_SAMPLES is not set")
GOLDEN = Path(os.environ.get("ONEVIEW_SAMPLES", ""), "golden")


@pytest.fixture(scope="module")
def golden():
    return {name: torch.from_numpy(array) for name, array in np.load(GOLDEN / "unsup3d.npz").items()}


def filled(key, shape):
    if key == "K" or key.endswith("num_batches_tracked"):
        return torch.zeros(shape)
    z = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape)
    if len(shape) == 1:
        value = 1 + 0.1 * abs(z) if key.endswith("running_var") else 0.1 * z + key.endswith("weight")
    else:
        value = z / math.sqrt(math.prod(shape[1:])) * (0.1 if "gconvs" in key or "vert_offset" in key else 1)
    return torch.from_numpy(value).float()


def test_imported_networks(golden, tmp_path):
    checkpoint = defaultdict(dict)
    for key, shape in json.loads((GOLDEN / "unsup3d_keys.json").read_text()).items():
        network, _, name = key.partition(".")
        checkpoint[network][name] = filled(key, shape)
    torch.save(dict(checkpoint), tmp_path / "checkpoint030.pth")
    import_checkpoint(tmp_path / "checkpoint030.pth", tmp_path / "run", None)
    model, image = load_run(tmp_path / "run")[0].model, to_signed(golden["image"].numpy())
    factors = model(image)
    found = {"raw_depth": model.depth(image), "raw_light": model.light(image), "raw_view": model.view(image)}
    found |= {"albedo": factors.albedo, "sigma_pixel": factors.pixel_sigma, "sigma_feature": factors.feature_sigma}
    assert_close(found, {name: golden[name] for name in found}, atol=1e-4, rtol=0)


def test_geometry(golden):
    camera, depth, (forward, inverse) = Camera(64, RenderConfig()), golden["depth"], view_matrices(golden["view"])
    moved = transform_points(camera.points(depth).flatten(1, 2), forward)
    assert_close(moved, golden["moved_points"].flatten(1, -2), atol=1e-5, rtol=0)
    assert_close(camera.normals(depth).movedim(1, 3), F.normalize(golden["normals"], dim=3), atol=1e-4, rtol=0)
    assert_close(camera.moved_pixels(depth, inverse) * 2 / 63 - 1, golden["inverse_grid"], atol=1e-4, rtol=0)


@torch.no_grad()
def test_imported_mesh_rcnn(tmp_path):
    keys = json.loads((GOLDEN / "meshrcnn_shapenet_keys.json").read_text())
    weights = {f"module.{key}": filled(key, shape) for key, shape in keys.items()}
    torch.save({"best_states": {"model": weights}}, tmp_path / "voxmesh.pth")
    import_checkpoint(tmp_path / "voxmesh.pth", tmp_path / "run", None)
    model = load_run(tmp_path / "run")[0].model
    golden = {name: torch.from_numpy(array) for name, array in np.load(GOLDEN / "meshrcnn_shapenet.npz").items()}
    features = model.encode(golden["image"].permute(2, 0, 1)[None])
    assert_close(model.voxel_logits(features)[0, ::3, ::3, ::3], golden["voxel_logits_every_3rd"], atol=1e-4, rtol=0)

    cubified, to_ours = model.cubify(golden["occupancy"][None].bool(), features), torch.tensor([1, -1, -1])
    distances, theirs = nearest_neighbors(cubified.vertices[None], (golden["cubified_verts"] * to_ours)[None])
    assert distances.max() < 1e-10 and len(theirs[0].unique()) == len(golden["cubified_verts"])
    assert_close(
        *(faces.sort().values.unique(dim=0) for faces in (theirs[0][cubified.topology.faces], golden["faces"].long()))
    )
    stages = torch.stack([meshes.vertices for meshes in model.refine(features, cubified)])
    assert_close(stages, golden["stage_verts"][:, theirs[0]] * to_ours, atol=1e-4, rtol=0)
