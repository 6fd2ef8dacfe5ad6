"""Reads the ShapeNet checkpoint of the authors' code."""

import re
from typing import Any

from torch import Tensor

from oneview.errors import InputError
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.objects.model import AUTHORS_DEPTHS
from oneview.lightning_modules.paper import Released

_RENAMES = {
    r"^module\.": "",
    r"stem\.0": "conv1",
    r"stem\.1": "bn1",
    r"stage(\d)": r"layer\1",
    r"voxel_fcn(\d)": lambda match: f"layers.{2 * int(match[1]) - 2}",
    "deconv": "layers.8",
    "predictor": "layers.10",
    "bottleneck": "reduce",
    "vert_offset": "offset",
    "gconvs": "graph_convs",
    r"\.w0\.": ".own.",
    r"\.w1\.": ".neighbor.",
}


def recognize(checkpoint: dict[str, Any]) -> Released | None:
    """Say how to import a checkpoint, if it is the authors'."""
    if "best_states" not in checkpoint:
        return None
    weights = {_renamed(name): value.clone() for name, value in checkpoint["best_states"]["model"].items()}
    weights.pop("K", None)
    return Released("meshrcnn_shapenet", ["model.voxel.authors_alignment=true"], lambda module: _load(module, weights))


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name


def _load(module: MeshRCNN, weights: dict[str, Tensor]) -> None:
    try:
        module.model.load_state_dict(weights)
    except RuntimeError:
        raise InputError("The checkpoint does not fit this experiment's model. Choose another --like.") from None
    # Their positions are (x right, y up, OpenGL's depth), and their offsets have y up and z backward. Ours differ by
    # affine maps, which the layers that read positions and the one that writes offsets can absorb.
    near, far = AUTHORS_DEPTHS
    width = module.config.mesh.channels  # a vertex's position follows this many features
    for name, layer in module.model.mesh_head.named_modules():
        if name.endswith(("own", "neighbor", "offset")):
            weight = layer.weight.data
            bias = layer.bias.data
            bias += weight[:, width + 2] * (far + near) / 2
            weight[:, width + 1 : width + 3] *= weight.new_tensor([-1, (far - near) / 2])
            if name.endswith("offset"):
                weight[1:] *= -1
                bias[1:] *= -1
