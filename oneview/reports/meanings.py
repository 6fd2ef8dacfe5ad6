"""What each built-in score means, and which way is better. It is apart from the scores so that it needs no PyTorch."""

from collections.abc import Callable
from typing import NamedTuple


class Direction(NamedTuple):
    sign: str  # beside the score's name
    words: str
    badness: Callable[[float], float]


LOWER = Direction("↓", "Lower is better.", lambda value: value)
HIGHER = Direction("↑", "Higher is better.", lambda value: -value)
NEAR_ONE = Direction("→1", "Nearer to 1 is better.", lambda value: abs(value - 1))


class Meaning(NamedTuple):
    direction: Direction | None  # None for what describes a model and does not rank it
    definition: str


# A score with one of these endings is that of a baseline, which a run scores beside its own model.
BASELINES = {
    "_constant": "constant depth",
    "_mean_depth": "mean depth",
    "_copy": "copying the input",
    "_floor": "true frames",
}

_F1 = (
    "The harmonic mean of the percentages of predicted and of true points within {}% of the object's size of the other."
)
_KL = "The KL divergence in nats from the true histogram of {} to the sampled one."
_MEANINGS = {
    "side_x100": Meaning(LOWER, "The standard deviation over an image of the error in log depth, times 100."),
    "mad_degrees": Meaning(LOWER, "The mean angle between the predicted and the true normals."),
    "coverage": Meaning(HIGHER, "The share of the true object that the predicted surface covers."),
    "keypoint_correlation": Meaning(HIGHER, "The correlation of predicted and true depth, summed over the keypoints."),
    "reconstruction_l1": Meaning(
        LOWER, "The mean absolute error of the rendered photo, whose values run from -1 to 1."
    ),
    "convexity": Meaning(None, "How much nearer the middle of the surface is than its surroundings."),
    "pose_spread_degrees": Meaning(None, "The standard deviation of the predicted yaw."),
    "ap_box": Meaning(HIGHER, "Average precision, where a hit's box has an IoU above 0.5."),
    "ap_mask": Meaning(HIGHER, "Average precision, where a hit's mask has an IoU above 0.5."),
    "ap_mesh": Meaning(HIGHER, "Average precision, where a hit's mesh has an f1_0.3 above 50."),
    "chamfer": Meaning(LOWER, "The mean squared distance to the other surface, both ways, for an object of size 10."),
    "normal": Meaning(HIGHER, "The mean |cos| between the normals of nearest points on the two surfaces."),
    **{f"f1_0.{percent}": Meaning(HIGHER, _F1.format(percent)) for percent in (1, 3, 5)},
    "p2m_chamfer_x1000": Meaning(LOWER, "The chamfer distance at Pixel2Mesh's scale, times 1,000."),
    "p2m_f1_1e-4": Meaning(HIGHER, "F1 at Pixel2Mesh's scale, within a squared distance of 0.0001."),
    "p2m_f1_2e-4": Meaning(HIGHER, "F1 at Pixel2Mesh's scale, within a squared distance of 0.0002."),
    "reconstructed": Meaning(HIGHER, "The share of objects that got a valid mesh."),
    "vertices": Meaning(None, "The mean number of vertices in a mesh."),
    "faces": Meaning(None, "The mean number of faces in a mesh."),
    **{
        f"kl_{shape}": Meaning(LOWER, _KL.format(f"the {shape}'s velocity"))
        for shape in ("circle", "square", "triangle")
    },
    "kl_circle_triangle": Meaning(LOWER, _KL.format("the circle's and the triangle's speeds together")),
    "on_axis_share": Meaning(HIGHER, "The share of samples within a pixel of their shape's line, for the worst shape."),
    "circle_triangle_correlation": Meaning(HIGHER, "The correlation of those two shapes' speeds, which is truly 1."),
    "speed_spread_ratio": Meaning(NEAR_ONE, "The smallest ratio of the sampled to the true spread of speeds."),
    "best_psnr": Meaning(HIGHER, "The PSNR in dB of the sample that is nearest to the true next frame."),
    "best_ssim": Meaning(HIGHER, "The SSIM of the sample that is nearest to the true next frame."),
    "diversity": Meaning(None, "The standard deviation of a pixel across samples, in levels of 255."),
}


def meaning_of(score: str) -> Meaning | None:
    """Return a score's meaning, or None for a score of the user's own. `f1_0.3_chair` has that of `f1_0.3`."""
    fitting = [name for name in _MEANINGS if f"{score}_".startswith(f"{name}_")]
    return _MEANINGS[max(fitting, key=len)] if fitting else None
