"""The authors' Pix3D model, with weights filled by a rule, fetched by its name as a user would."""

import io
import json
import math
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from typer.testing import CliRunner

import oneview
from oneview import published
from oneview.cameras import centred_intrinsics
from oneview.cli import app
from oneview.kernels import nearest_neighbors
from oneview.lightning_modules.meshrcnn.frustum import decode_extent
from oneview.lightning_modules.meshrcnn.network import RegionFeatures
from oneview.lightning_modules.meshrcnn.scenes.detector import Regions

pytestmark = pytest.mark.skipif("ONEVIEW_SAMPLES" not in os.environ, reason="ONEVIEW_SAMPLES is not set")
GOLDEN = Path(os.environ.get("ONEVIEW_SAMPLES", ""), "golden")
NAME = "authors/meshrcnn_pix3d"
SIZE = 150, 210
GAINS = {
    "stem": 0.02,
    "gconvs": 0.1,
    "verts_offset": 0.3,
    "conv3": 0.5,
    "anchor_deltas": 0.5,
    "_head.predictor": 10,
    "cls_score": 20,
}


def filled(key, shape):
    z = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape)
    if key.endswith("cls_score.bias"):
        return np.array([-27, -38, -14, -31, -35, -12, -11, -25, -25, 0])
    if key.endswith("voxel_head.predictor.bias"):
        return np.full(shape, -3.5)
    if len(shape) == 1:
        return 1 + 0.1 * abs(z) if key.endswith("running_var") else 0.1 * z + key.endswith("weight")
    return next((gain for part, gain in GAINS.items() if part in key), 1) * z / math.sqrt(math.prod(shape[1:]))


def released_file():
    keys = json.loads((GOLDEN / "meshrcnn_pix3d_keys.json").read_text())
    weights = {key: torch.from_numpy(filled(key, shape)).float() for key, shape in keys.items()}
    weights |= {f"proposal_generator.anchor_generator.cell_anchors.{level}": torch.ones(3, 4) for level in range(5)}
    torch.save({"model": weights, "iteration": 10999}, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    return file.getvalue()


def close(ours, theirs, tolerance=1e-4):
    assert_close(ours, theirs.to(ours.dtype), atol=tolerance, rtol=0)


def matched(ours, theirs):
    """Return for each of our rows the nearest of theirs, which must pair them all up."""
    order = torch.cdist(ours.double(), theirs.double()).argmin(1)
    assert len(order.unique()) == len(ours) == len(theirs)
    return order


@torch.no_grad()
def test_every_array_matches(server, tmp_path, monkeypatch):
    golden = {name: torch.from_numpy(array) for name, array in np.load(GOLDEN / "meshrcnn_pix3d.npz").items()}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ONEVIEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(published.MODELS, NAME, published.Model(f"{server.url}/meshrcnn_R50.pth", ""))
    server.files["meshrcnn_R50.pth"] = released_file()
    Image.fromarray(golden["image"].numpy()).save("photo.png")

    arguments = ["predict", NAME, "photo.png", "--out", "results", "--min-score", "1", "--animations", "0"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    module = oneview.load(NAME, "data.short_side=150")

    assert len(server.starts) == 1
    features = module.model.detector([golden["image"].permute(2, 0, 1)])
    check_proposals(module.model.detector, features, golden)
    check_detections(module.predict("photo.png", min_score=0.05).objects, module.data.classes, golden)
    check_heads(module.model, features, golden)


def check_proposals(detector, features, golden):
    maps = [*detector.backbone.body(features.images.tensors)[:2], *features.pyramid.values()]
    for name, level in zip(["res2", "res3", "p2", "p3", "p4", "p5", "p6"], maps, strict=True):
        close(level[0, ::32, ::2, ::2], golden[name])
    anchors = detector.rpn.anchor_generator(features.images, maps[2:])[0]
    close(anchors[-36:], golden["anchors_p6"], 1e-3)

    boxes, scores = detector.rpn(features.images, features.pyramid)[0]
    proposals, probabilities = boxes[scores >= 0], scores[scores >= 0]
    order = matched(proposals, golden["proposals"])
    close(proposals, golden["proposals"][order], 1e-3)
    close(probabilities.logit(), golden["proposal_logits"][order])


def check_detections(objects, classes, golden):
    close(torch.stack([found.box for found in objects]), golden["boxes"], 1e-3)
    close(torch.tensor([found.score for found in objects]), golden["scores"])
    assert [found.label for found in objects] == [classes[number] for number in golden["classes"]]
    assert (torch.stack([found.mask for found in objects]) != golden["masks"]).sum() <= 3


def check_heads(model, features, golden):
    boxes = golden["given_boxes"]
    labels = golden["given_classes"].long() + 1
    regions = Regions(boxes, torch.zeros_like(labels), labels, torch.zeros_like(labels))
    box_maps, voxel_maps, mesh_maps = (model.detector.pool(features, regions, size) for size in (7, 12, 14))
    heads = model.detector.roi_heads
    logits, deltas = heads.box_predictor(heads.box_head(box_maps))
    close(logits.roll(-1, 1), golden["class_logits"])
    close(deltas[:, 4:], golden["box_deltas"].flatten(1))
    close(model.depth_head.layers(box_maps), golden["log_extents"])
    depths = torch.full((4,), 2.0)
    close(decode_extent(model.depth_head(box_maps, labels), boxes, torch.tensor(500), depths), golden["depth_ranges"])

    placed = model.box_shapes(features, boxes, labels, centred_intrinsics(500, SIZE), depths, SIZE)
    close(placed.masks, golden["mask_probs"])
    close(placed.voxel_logits.sigmoid(), golden["voxel_probs"])
    stages = [meshes.unpack() for meshes in model.shapes(RegionFeatures(voxel_maps, [mesh_maps]))[1]]
    for box, (cubified, *refined) in enumerate(zip(*stages, strict=True)):
        distances, (order,) = nearest_neighbors(cubified.vertices[None], golden[f"cubified_verts_{box}"][None])
        assert distances.max() < 1e-10 and len(order.unique()) == len(golden[f"cubified_verts_{box}"])
        ours, theirs = order[cubified.faces], golden[f"faces_{box}"].long()
        assert_close(ours.sort().values.unique(dim=0), theirs.sort().values.unique(dim=0))
        close(torch.stack([mesh.vertices for mesh in refined]), golden[f"stage_verts_{box}"][:, order])
        close(placed.stages[-1][box].vertices, golden[f"camera_verts_{box}"][order] * torch.tensor([-1, -1, 1]))
