"""The weights that the detector starts from."""

from pathlib import Path

import torch
from torch import nn
from torchvision.models.detection import MaskRCNN_ResNet50_FPN_Weights, maskrcnn_resnet50_fpn
from torchvision.ops import FrozenBatchNorm2d

from oneview.errors import InputError
from oneview.lightning_modules.meshrcnn.config import DetectorConfig
from oneview.lightning_modules.meshrcnn.scenes.detector import Detector

_COCO = MaskRCNN_ResNet50_FPN_Weights.COCO_V1
_PER_CLASS_LAYERS = ("roi_heads.box_predictor.", "roi_heads.mask_predictor.mask_fcn_logits.")
_NORM_EPS = 1e-5
_WITHOUT_COCO = "model.detector.weights=imagenet"


def load_pretrained(detector: Detector, config: DetectorConfig) -> None:
    if config.weights == "coco":
        if config.backbone != "resnet50":
            raise InputError(f"The COCO weights fit only resnet50. For {config.backbone}, set {_WITHOUT_COCO}.")
        copy_mask_rcnn(_coco_mask_rcnn(), detector)
    elif config.weights == "imagenet":
        detector.backbone.body.load_pretrained(otherwise="model.detector.weights=random")


def copy_mask_rcnn(source: nn.Module, detector: Detector) -> None:
    """Take everything from a torchvision `MaskRCNN` but the layers that depend on the classes."""
    weights = {name: value for name, value in source.state_dict().items() if not name.startswith(_PER_CLASS_LAYERS)}
    for name, layer in source.named_modules():
        if isinstance(layer, FrozenBatchNorm2d):
            # The COCO model was trained with eps = 0, which a state dict does not record, so the scale absorbs it.
            variance = layer.running_var
            weights[f"{name}.weight"] = layer.weight * ((variance + _NORM_EPS) / (variance + layer.eps)).sqrt()
    ours = detector.state_dict()
    if misfits := [name for name, value in weights.items() if name not in ours or ours[name].shape != value.shape]:
        raise InputError(
            f"The COCO weights fit only the paper's detector, and {misfits[0]} differs here. "
            f"Set {_WITHOUT_COCO}, or restore the model.detector and model.mask sizes."
        )
    detector.load_state_dict(ours | weights)


def _coco_mask_rcnn() -> nn.Module:
    try:
        return maskrcnn_resnet50_fpn(weights=_COCO)
    except (OSError, RuntimeError) as error:
        path = Path(torch.hub.get_dir(), "checkpoints", _COCO.url.rsplit("/", 1)[1])
        raise InputError(
            f"Could not get torchvision's COCO weights ({error}). Save {_COCO.url} as {path}, "
            f"or start from ImageNet with {_WITHOUT_COCO}."
        ) from None
