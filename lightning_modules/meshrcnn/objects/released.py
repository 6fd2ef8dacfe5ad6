"""How the weights of the authors' ShapeNet model differ from ours."""

from torch import Tensor

from oneview.lightning_modules.meshrcnn.objects.model import AUTHORS_DEPTHS

RENAMES = {r"stem\.0": "conv1", r"stem\.1": "bn1", r"stage(\d)": r"layer\1"}


def convert(weights: dict[str, Tensor]) -> None:
    """Move renamed `weights` to our axes, in place.

    Their positions are (x right, y up, OpenGL's depth), and their offsets have y up and z backward. Ours differ by
    affine maps, which the layers that read positions and the one that writes offsets can absorb.
    """
    near, far = AUTHORS_DEPTHS
    width = len(weights["mesh_head.stages.0.reduce.weight"])  # a vertex's position follows this many features
    for name, weight in weights.items():
        if not name.endswith(("own.weight", "neighbor.weight", "offset.weight")):
            continue
        bias = weights[name.removesuffix("weight") + "bias"]
        bias += weight[:, width + 2] * (far + near) / 2
        weight[:, width + 1 : width + 3] *= weight.new_tensor([-1, (far - near) / 2])
        if name.endswith("offset.weight"):
            weight[1:] *= -1
            bias[1:] *= -1
