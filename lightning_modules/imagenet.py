"""ImageNet weights, and the normalisation that they expect."""

from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalize(image: Tensor) -> Tensor:
    """From (..., 3, H, W) in [0, 1]."""
    mean, std = tensor_like([_MEAN, _STD], image)[..., None, None]
    return (image - mean) / std


def imagenet_weights(architecture: str, otherwise: str) -> dict[str, Tensor]:
    """torchvision's weights, from timm's copy. `otherwise` is the setting that does without them."""
    import timm  # slow to import, and needed only here

    name = f"{architecture}.tv_in1k"
    try:
        return timm.create_model(name, pretrained=True).state_dict()
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"Could not get the ImageNet weights timm/{name} from huggingface.co ({type(error).__name__}). On a "
            f"machine with a network, run `hf download timm/{name}` and copy ~/.cache/huggingface here; "
            f"or set {otherwise}."
        ) from None
