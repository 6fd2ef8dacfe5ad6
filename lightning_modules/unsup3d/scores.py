"""Depth scores beside their baselines, and the signs of a collapse. docs/unsup3d.md defines them."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.unsup3d.geometry import Camera
from oneview.lightning_modules.unsup3d.model import Factors, Rendering
from oneview.terminal import Table

_GENERAL = ("reconstruction_l1", "rendered_share", "depth_spread", "convexity", "pose_spread_degrees", "shape_spread")
_ERRORS = ("side_x100", "mad_degrees")
_SUFFIXES = {"model": "", "constant depth": "_constant", "mean depth": "_mean_depth"}
_DEPTH = ("coverage", *(name + suffix for suffix in _SUFFIXES.values() for name in _ERRORS))

# A score below its limit means that the run has collapsed in this way.
_COLLAPSES = {
    "depth_spread": (0.005, "flat: the depth hardly varies"),
    "convexity": (0.0, "inside out: the middle is farther than its surroundings"),
    "pose_spread_degrees": (1.0, "one pose: every image gets nearly the same yaw"),
    "shape_spread": (1e-5, "one shape: every image gets the same depth map"),
    "rendered_share": (0.5, "shrunk: the surface covers under half of the image"),
}


def eroded(mask: Tensor) -> Tensor:
    """(B, S, S), by 3 x 3, with nothing outside the image."""
    return F.avg_pool2d(mask.float(), 3, stride=1, padding=1) > 0.99


def depth_errors(depth: Tensor, truth: Tensor, mask: Tensor, camera: Camera) -> list[Tensor]:
    """Each image's scale-invariant depth error x 100 and mean angle between normals. NaN where the mask is empty."""

    def mean(values: Tensor) -> Tensor:
        return (values * mask).sum((1, 2)) / mask.sum((1, 2))

    ratio = depth.log() - truth.log()
    cosines = (camera.normals(depth) * camera.normals(truth)).sum(1).clamp(-1, 1)
    return [100 * mean((ratio - mean(ratio)[:, None, None]).square()).sqrt(), mean(cosines.acos().rad2deg())]


def shape_signals(factors: Factors, rendering: Rendering) -> dict[str, Tensor]:
    """For each image. The depth is read away from the edges, where the backdrop is."""
    eighth = factors.depth.shape[1] // 8
    inner, middle = (factors.depth[:, n * eighth : -n * eighth, n * eighth : -n * eighth] for n in (1, 3))
    return {
        "rendered_share": rendering.reprojection.valid.float().mean((1, 2)),
        "depth_spread": inner.std((1, 2)),
        "convexity": inner.mean((1, 2)) - middle.mean((1, 2)),
        "yaw": factors.view[:, 1].rad2deg(),
    }


@torch.no_grad()
def batch_signals(factors: Factors, rendering: Rendering) -> dict[str, Tensor]:
    signals = shape_signals(factors, rendering)
    pose_spread = signals.pop("yaw").std(correction=0)
    return {name: values.mean() for name, values in signals.items()} | {"pose_spread_degrees": pose_spread}


class Unsup3DScores(Metric):
    full_state_update = False

    # Flattened rows, one an image.
    general: list[Tensor]
    depth: list[Tensor]
    keypoints: list[Tensor]  # predicted depths, then true ones

    def __init__(self) -> None:
        super().__init__()
        for name in ("general", "depth", "keypoints"):
            self.add_state(name, [], "cat")

    def update(self, batch: Photos, factors: Factors, rendering: Rendering, camera: Camera) -> None:
        error = (rendering.image - batch.image).abs().mean((1, 2, 3))  # what is not covered counts, as grey
        self.general.append(torch.stack([error, *shape_signals(factors, rendering).values()], 1).flatten())
        seen, valid, _ = rendering.reprojection
        if batch.depth is not None and batch.mean_depth is not None:
            scored = eroded(batch.foreground)
            covered = scored & eroded(valid)
            columns = [covered.sum((1, 2)) / scored.sum((1, 2)), *depth_errors(seen, batch.depth, covered, camera)]
            for baseline in (torch.ones_like(seen), batch.mean_depth.expand_as(seen)):
                columns += depth_errors(baseline, batch.depth, scored, camera)
            self.depth.append(torch.stack(columns, 1).flatten())
        if batch.keypoints is not None:
            grid = batch.keypoints[:, None, :, :2] * 2 / (camera.size - 1) - 1
            read = F.grid_sample(seen[:, None], grid, padding_mode="border", align_corners=True)[:, 0, 0]
            self.keypoints.append(torch.stack([read, batch.keypoints[..., 2]], 1).flatten())

    def compute(self) -> dict[str, Tensor]:
        general = dim_zero_cat(self.general).view(-1, 5)
        *_, convexity, yaw = general.T
        results = dict(zip(_GENERAL, [*general[:, :-1].mean(0), yaw.std(), convexity.std()], strict=True))
        results["images"] = general.new_tensor(len(general))
        if len(self.depth):
            depth = dim_zero_cat(self.depth).view(-1, len(_DEPTH))
            results |= zip(_DEPTH, depth.nanmean(0), strict=True)
        if len(self.keypoints):
            pairs = dim_zero_cat(self.keypoints).view(len(general), 2, -1).double()
            predicted, true = (pairs - pairs.mean(0)).unbind(1)
            results["keypoint_correlation"] = F.cosine_similarity(predicted, true, dim=0).abs().sum().float()
        return {name: value for name, value in results.items() if value.isfinite()}


def score_tables(scores: dict[str, float], supervised: bool) -> list[Table]:
    def shown(name: str) -> str:
        return f"{scores[name]:.4g}" if name in scores else "-"

    if "coverage" in scores:
        rows = [[title, *(shown(name + end) for name in (*_ERRORS, "coverage"))] for title, end in _SUFFIXES.items()]
        depth = Table(["", *_ERRORS, "coverage"], rows)
    else:
        depth = Table(["skipped"], [["side_x100, mad_degrees and coverage: this data has no true depth"]])
    names = [*_GENERAL, *["keypoint_correlation"] * ("keypoint_correlation" in scores)]
    tables = [depth, Table(names, [[shown(name) for name in names]])]
    collapses = [[text] for name, (limit, text) in _COLLAPSES.items() if scores.get(name, limit) < limit]
    return [*tables, Table(["collapse"], collapses)] if collapses and not supervised else tables
