"""Depth scores beside their baselines, and the signs of a collapse. docs/unsup3d.md defines them."""

import torch
from kornia.geometry import remap
from kornia.morphology import erosion
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.metrics import RowMetric, finite_scores
from oneview.lightning_modules.unsup3d.geometry import Camera
from oneview.lightning_modules.unsup3d.model import Factors, Rendering
from oneview.terminal import Table

DEPTH_SCORES = ("side_x100", "mad_degrees", "coverage")
PHOTO_SCORES = ("reconstruction_l1", "convexity", "pose_spread_degrees")

_MEANS = ("reconstruction_l1", "rendered_share", "depth_spread", "convexity")  # over the images
_SPREADS = ("pose_spread_degrees", "shape_spread")
_ERRORS = ("side_x100", "mad_degrees")
_SUFFIXES = {"model": "", "constant depth": "_constant", "mean depth": "_mean_depth"}
_DEPTH_COLUMNS = ("coverage", *(name + suffix for suffix in _SUFFIXES.values() for name in _ERRORS))

# A score below its limit means that the run has collapsed in this way.
_COLLAPSES = {
    "depth_spread": (0.005, "flat: the depth hardly varies"),
    "convexity": (0.0, "inside out: the middle is farther than its surroundings"),
    "pose_spread_degrees": (1.0, "one pose: every image gets nearly the same yaw"),
    "shape_spread": (1e-5, "one shape: every image gets the same depth map"),
    "rendered_share": (0.5, "shrunk: the surface covers under half of the image"),
}

_NEAR_LIMIT = 0.8  # a yaw beyond this share of the largest rotation counts as at the limit
_MOST_AT_LIMIT = 0.25  # the share of such images in a sound run
_MOST_ROUGHNESS_DEGREES = 25
# Even in a sound run, depth is rough for this many steps or this share of them, whichever is more.
_ROUGH_STEPS = 1000
_ROUGH_SHARE = 0.05


def eroded(mask: Tensor) -> Tensor:
    """Erode (B, S, S) booleans by 3 x 3, with nothing outside the image."""
    values = mask[:, None].float()
    return erosion(values, values.new_ones(3, 3), border_type="constant", border_value=0)[:, 0] > 0.5


def depth_errors(depth: Tensor, truth: Tensor, mask: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Return each image's scale-invariant depth error x 100, and mean angle between normals. No mask gives NaN."""

    def mean(values: Tensor) -> Tensor:
        return (values * mask).sum((1, 2)) / mask.sum((1, 2))

    log_ratio = depth.log() - truth.log()
    variance = mean((log_ratio - mean(log_ratio)[:, None, None]).square())
    cosines = (camera.normals(depth) * camera.normals(truth)).sum(1).clamp(-1, 1)
    return 100 * variance.sqrt(), mean(cosines.acos().rad2deg())


def shape_signals(factors: Factors, rendering: Rendering) -> dict[str, Tensor]:
    """Return (B,) values that show a collapse. The depth is read away from the edges, where the backdrop is."""
    eighth = factors.depth.shape[1] // 8
    inner = factors.depth[:, eighth:-eighth, eighth:-eighth]
    middle = factors.depth[:, 3 * eighth : -3 * eighth, 3 * eighth : -3 * eighth]
    return {
        "rendered_share": rendering.reprojection.valid.float().mean((1, 2)),
        "depth_spread": inner.std((1, 2)),
        "convexity": inner.mean((1, 2)) - middle.mean((1, 2)),
        "yaw_degrees": factors.view[:, 1].rad2deg(),
    }


@torch.no_grad()
def batch_signals(factors: Factors, rendering: Rendering, max_rotation_degrees: float) -> dict[str, Tensor]:
    """Sum those values up over a training batch, with two more that show a run going wrong early."""
    signals = shape_signals(factors, rendering)
    yaw = signals.pop("yaw_degrees")
    signals["roughness_degrees"] = roughness(rendering.normals)
    signals["yaw_at_limit"] = (yaw.abs() > _NEAR_LIMIT * max_rotation_degrees).float()
    return {name: values.mean() for name, values in signals.items()} | {"pose_spread_degrees": yaw.std(correction=0)}


def roughness(normals: Tensor) -> Tensor:
    """Return the (B,) mean angle in degrees between neighbours in (B, 3, S, S) normals, away from the edges."""
    eighth = normals.shape[2] // 8
    inner = normals[..., eighth:-eighth, eighth:-eighth]
    here = inner[..., :-1, :-1]
    below = inner[..., 1:, :-1]
    right = inner[..., :-1, 1:]
    cosines = torch.stack([(here * below).sum(1), (here * right).sum(1)], 1)
    return cosines.clamp(-1, 1).acos().rad2deg().mean((1, 2, 3))


def training_failures(signals: dict[str, float], step: int, steps: int) -> dict[str, str]:
    """Name what the means of `batch_signals` show to be going wrong, each with its cure."""
    failures = {}
    should_be_smooth = step >= max(_ROUGH_STEPS, _ROUGH_SHARE * steps)
    if should_be_smooth and signals.get("roughness_degrees", 0) > _MOST_ROUGHNESS_DEGREES:
        failures["rippled depth"] = (
            "The depth is imitating texture. Start again with a lower model.optimizer.lr or a higher "
            "model.loss.smooth. The paper's networks also need a model.dome above 0."
        )
    if signals.get("yaw_at_limit", 0) > _MOST_AT_LIMIT:
        failures["pose at its limit"] = (
            "Many images are turned as far as they can be. Start again with another seed or a lower "
            "model.optimizer.lr. If the photos really are side views, raise model.max_rotation_degrees."
        )
    return failures


class Unsup3DScores(RowMetric):
    def __init__(self) -> None:
        super().__init__(samples=("number", *_MEANS, "yaw_degrees", *_DEPTH_COLUMNS), keypoints=("predicted", "true"))

    def update(self, batch: Photos, factors: Factors, rendering: Rendering, camera: Camera) -> None:
        seen = rendering.reprojection.depth
        error = (rendering.image - batch.image).abs().mean((1, 2, 3))  # what is not covered counts, as grey
        columns = shape_signals(factors, rendering) | {"reconstruction_l1": error}
        if batch.numbers is not None:
            columns["number"] = batch.numbers.float()

        if batch.depth is not None and batch.mean_depth is not None:
            scored = eroded(batch.foreground)
            covered = scored & eroded(rendering.reprojection.valid)
            columns["coverage"] = covered.sum((1, 2)) / scored.sum((1, 2))
            guesses = {
                "": (seen, covered),
                "_constant": (torch.ones_like(seen), scored),
                "_mean_depth": (batch.mean_depth.expand_as(seen), scored),
            }
            for suffix, (depth, mask) in guesses.items():
                side, mad = depth_errors(depth, batch.depth, mask, camera)
                columns |= {f"side_x100{suffix}": side, f"mad_degrees{suffix}": mad}
        undefined = torch.full_like(error, torch.nan)
        self.add_rows("samples", torch.stack([columns.get(n, undefined) for n in self.column_names["samples"]], 1))

        if batch.keypoints is not None:
            x, y, true = batch.keypoints[:, None].unbind(3)  # each (B, 1, K)
            predicted = remap(seen[:, None], x, y, padding_mode="border", align_corners=True)[:, 0]
            self.add_rows("keypoints", torch.stack([predicted, true], 3))

    def compute(self) -> dict[str, Tensor]:
        samples = self.columns("samples")
        images = len(samples["number"])
        results = {name: samples[name].mean() for name in _MEANS}
        results["pose_spread_degrees"] = samples["yaw_degrees"].std() if images > 1 else torch.tensor(torch.nan)
        results["shape_spread"] = samples["convexity"].std() if images > 1 else torch.tensor(torch.nan)
        results["images"] = torch.tensor(float(images))
        results |= {name: samples[name].nanmean() for name in _DEPTH_COLUMNS}

        keypoints = self.columns("keypoints")
        if len(keypoints["true"]):
            predicted, true = (depths.reshape(images, -1).double() for depths in keypoints.values())  # (image, K)
            correlations = F.cosine_similarity(predicted - predicted.mean(0), true - true.mean(0), dim=0)
            results["keypoint_correlation"] = correlations.abs().sum()
        return finite_scores(results)


def skipped_scores(scores: dict[str, float]) -> dict[str, str]:
    reason = "the surface covers none of the object" if "coverage" in scores else "this data has no true depth"
    skipped = {name: reason for name in DEPTH_SCORES if name not in scores}
    skipped |= {name: "it needs two images" for name in _SPREADS if name not in scores}
    if "keypoint_correlation" not in scores:
        skipped["keypoint_correlation"] = "this data has no keypoints"
    return skipped


def score_tables(scores: dict[str, float], supervised: bool) -> list[Table]:
    def cell(name: str) -> str:
        return f"{scores[name]:.4g}" if name in scores else "-"

    tables = []
    if "coverage" in scores:
        rows = [[title, *(cell(name + suffix) for name in DEPTH_SCORES)] for title, suffix in _SUFFIXES.items()]
        tables.append(Table(["", *DEPTH_SCORES], rows))
    names = [name for name in (*_MEANS, *_SPREADS, "keypoint_correlation") if name in scores]
    tables.append(Table(names, [[cell(name) for name in names]]))
    collapses = [[text] for name, (limit, text) in _COLLAPSES.items() if scores.get(name, limit) < limit]
    if collapses and not supervised:
        tables.append(Table(["collapse"], collapses))
    return tables
