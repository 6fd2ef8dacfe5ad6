"""Tells the authors' two kinds of checkpoint apart, and gives their weights our names."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from oneview.errors import InputError
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.objects import released as shapenet
from oneview.lightning_modules.meshrcnn.scenes import released as pix3d
from oneview.lightning_modules.paper import Released

# Both models have these heads. Their own renames come first.
_HEAD_RENAMES: dict[str, Any] = {
    r"voxel_fcn(\d)": lambda match: f"layers.{2 * int(match[1]) - 2}",
    r"voxel_head\.deconv": "voxel_head.layers.8",
    r"voxel_head\.predictor": "voxel_head.layers.10",
    "bottleneck": "reduce",
    "verts?_offset": "offset",
    "gconvs": "graph_convs",
    r"\.w0\.": ".own.",
    r"\.w1\.": ".neighbor.",
}
_NOT_WEIGHTS = re.compile(r"(^|\.)(K|pixel_mean|pixel_std|cell_anchors\.\d)$")


def recognize(checkpoint: dict[str, Any]) -> Released | None:
    """Say how to import a checkpoint, if it is the authors'."""
    if "best_states" in checkpoint:
        weights = _renamed(checkpoint["best_states"]["model"], shapenet.RENAMES)
        settings = ["model.voxel.authors_alignment=true"]
        return Released("meshrcnn_shapenet", settings, partial(_load, weights, shapenet.convert))
    if any("roi_heads.z_head." in name for name in checkpoint.get("model", ())):
        weights = _renamed(checkpoint["model"], pix3d.RENAMES)
        return Released("meshrcnn_pix3d", ["model.detector.detectron2=true"], partial(_load, weights, pix3d.convert))
    return None


def _renamed(weights: dict[str, Tensor], renames: dict[str, Any]) -> dict[str, Tensor]:
    renamed = {}
    for name, weight in weights.items():
        if _NOT_WEIGHTS.search(name):
            continue
        for pattern, replacement in (renames | _HEAD_RENAMES).items():
            name = re.sub(pattern, replacement, name.removeprefix("module."))
        renamed[name] = weight.clone()
    return renamed


def _load(weights: dict[str, Tensor], convert: Callable[[dict[str, Tensor]], None], module: MeshRCNN) -> None:
    try:
        convert(weights)
        module.model.load_state_dict(weights)
    except RuntimeError, KeyError, IndexError:
        raise InputError("The checkpoint does not fit this experiment's model. Choose another --like.") from None
