"""How the weights of the authors' Pix3D model differ from ours. `model.detector.detectron2` covers the rest."""

import re

import torch
from torch import Tensor

from oneview.lightning_modules import imagenet

RENAMES = {
    r"stem\.conv1": "conv1",
    r"res(\d)\.": lambda match: f"layer{int(match[1]) - 1}.",
    r"conv(\d)\.norm": r"bn\1",
    r"shortcut\.norm": "downsample.1",
    "shortcut": "downsample.0",
    "bottom_up": "body",
    r"fpn_lateral(\d)": lambda match: f"fpn.inner_blocks.{int(match[1]) - 2}.0",
    r"fpn_output(\d)": lambda match: f"fpn.layer_blocks.{int(match[1]) - 2}.0",
    r"rpn_head\.conv": "rpn_head.conv.0.0",
    "objectness_logits": "cls_logits",
    "anchor_deltas": "bbox_pred",
    r"proposal_generator\.rpn_head": "rpn.head",
    r"box_head\.fc(\d)": lambda match: f"box_head.fc{int(match[1]) + 5}",
    r"mask_fcn(\d)": lambda match: f"{int(match[1]) - 1}.0",
    r"mask_head\.deconv": "mask_predictor.conv5_mask",
    r"mask_head\.predictor": "mask_predictor.mask_fcn_logits",
    r"z_fc(\d)": lambda match: f"layers.{2 * int(match[1]) - 1}",
    "z_pred": "layers.5",
    r"roi_heads\.z_head": "depth_head",
    r"roi_heads\.(voxel_head|mesh_head)": r"\1",
    r"^(backbone|rpn|roi_heads)\.": r"detector.\1.",
}


def convert(weights: dict[str, Tensor]) -> None:
    """Rearrange renamed `weights` for our inputs and outputs, in place."""
    # They read BGR from 0 to 255, less the same mean as ours but not divided.
    stem = "detector.backbone.body.conv1.weight"
    weights[stem] = weights[stem].flip(1) * 255 * torch.tensor(imagenet.STD)[:, None, None]

    width = len(weights["mesh_head.stages.0.reduce.weight"])
    for name, weight in weights.items():
        if ".cls_score." in name:  # their background is the last class, and ours the first
            weights[name] = weight.roll(1, 0)
        elif ".box_predictor.bbox_pred." in name:  # they predict no box and no mask for it
            weights[name] = torch.cat([torch.zeros_like(weight[:4]), weight])
        elif ".mask_fcn_logits." in name:
            weights[name] = torch.cat([torch.zeros_like(weight[:1]), weight])
        elif re.search(r"stages\.[1-9]\.graph_convs\.0\..*weight", name):  # they put the last stage's features first
            weights[name] = weight.roll(-width, 1)
