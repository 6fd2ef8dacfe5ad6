"""Pretrained weights from timm, and the normalisation that they expect."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def normalize(image: Tensor, mean: Sequence[float] = MEAN, std: Sequence[float] = STD) -> Tensor:
    """Normalise images (..., 3, H, W) in [0, 1]."""
    statistics = tensor_like([mean, std], image)[..., None, None]
    return (image - statistics[0]) / statistics[1]


def timm_weights(name: str, otherwise: str, **options: Any) -> dict[str, Tensor]:
    """Download a timm model's weights. Names that end in `.tv_in1k` are timm's copies of torchvision's.

    Args:
        otherwise: the setting that does without them, for the message.
        options: for `timm.create_model`.
    """
    import timm  # slow to import, and needed only here

    try:
        return timm.create_model(name, pretrained=True, **options).state_dict()
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"Could not get the weights timm/{name} from huggingface.co ({type(error).__name__}). On a "
            f"machine with a network, run `hf download timm/{name}` and copy ~/.cache/huggingface here; "
            f"or set {otherwise}."
        ) from None
