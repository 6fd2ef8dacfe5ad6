"""The chamfer distance, with PyTorch3D's arguments and results."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.neighbors.op import Metric, find_neighbors, take
from oneview.kernels.support.interop import is_instance, unpack_cloud
from oneview.kernels.support.precision import working_dtype

PointReduction = Literal["mean", "sum", "max"] | None
BatchReduction = Literal["mean", "sum"] | None


def chamfer_distance(
    x: Tensor | Any,
    y: Tensor | Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    x_normals: Tensor | None = None,
    y_normals: Tensor | None = None,
    weights: Tensor | None = None,
    batch_reduction: BatchReduction = "mean",
    point_reduction: PointReduction = "mean",
    norm: int = 2,
    single_directional: bool = False,
    abs_cosine: bool = True,
    *,
    metric: Metric | None = None,
    check: bool = True,
) -> tuple[Any, Any]:
    """The distance and the normal loss between clouds `x` (B, N, 3) and `y` (B, M, 3), x to y plus y to x.

    `metric` names the distance between two points: "squared" (the default, PyTorch3D's `norm=2`), "euclidean",
    or "manhattan" (its `norm=1`). The normal loss is 1 - |cos| to the nearest point's normal, and None without
    normals. `weights` (B,) scale the clouds, and the batch mean divides by their sum. `point_reduction="max"`
    gives the Hausdorff distance. With `point_reduction=None` each result is the pair (B, N), (B, M).
    PyTorch3D's `Pointclouds` bring their own lengths and normals. `check` is as in `nearest_neighbors`.
    """
    one_has_own = is_instance(x, "Pointclouds") or is_instance(y, "Pointclouds")
    x, x_lengths, x_normals = unpack_cloud(x, x_lengths, x_normals)
    y, y_lengths, y_normals = unpack_cloud(y, y_lengths, y_normals)
    if one_has_own and (x_normals is None or y_normals is None):
        x_normals = y_normals = None
    if norm not in (1, 2) or (norm == 1 and metric not in (None, "manhattan")):
        raise InputError(f"norm must be 2, or 1 for the Manhattan metric; got norm={norm}, metric={metric!r}")
    _check_reductions(point_reduction, batch_reduction, has_normals=x_normals is not None)
    if (x_normals is None) != (y_normals is None):
        raise InputError("the normal loss needs both x_normals and y_normals, but only one was given")
    for name, normals, points in (("x", x_normals, x), ("y", y_normals, y)):
        if normals is not None and normals.shape != points.shape:
            raise InputError(f"{name}_normals must be {tuple(points.shape)} like {name}, got {tuple(normals.shape)}")
    if weights is not None:
        if weights.shape != x.shape[:1]:
            raise InputError(f"weights must be ({len(x)},), got {tuple(weights.shape)}")
        if check and not torch.compiler.is_compiling() and not (weights >= 0).all():
            raise InputError(f"weights must be zero or positive, got {weights.tolist()}")

    metric = metric or ("manhattan" if norm == 1 else "squared")
    found = find_neighbors(x, y, x_lengths, y_lengths, metric, not single_directional, check)
    lengths = [x_lengths, y_lengths]
    loss = _reduce([side.distance for side in found], lengths, weights, point_reduction, batch_reduction)
    if x_normals is None or y_normals is None:
        return loss, None
    pairs = (x_normals, y_normals), (y_normals, x_normals)
    misalignments = [_misalignment(*pair, side.index, abs_cosine) for pair, side in zip(pairs, found, strict=False)]
    return loss, _reduce(misalignments, lengths, weights, point_reduction, batch_reduction)


def _check_reductions(point_reduction: PointReduction, batch_reduction: BatchReduction, has_normals: bool) -> None:
    if point_reduction not in ("mean", "sum", "max", None):
        raise InputError(f"point_reduction must be 'mean', 'sum', 'max' or None, got {point_reduction!r}")
    if batch_reduction not in ("mean", "sum", None):
        raise InputError(f"batch_reduction must be 'mean', 'sum' or None, got {batch_reduction!r}")
    if point_reduction is None and batch_reduction is not None:
        raise InputError("point_reduction=None needs batch_reduction=None")
    if point_reduction == "max" and has_normals:
        raise InputError("point_reduction='max' has no normal loss: leave the normals out")


def _misalignment(normals: Tensor, other_normals: Tensor, index: Tensor, abs_cosine: bool) -> Tensor:
    dtype, valid = working_dtype(normals, other_normals), index[..., None] >= 0
    own, nearest = normals.to(dtype).where(valid, 0), take(other_normals.to(dtype), index).where(valid, 0)
    cosine = F.cosine_similarity(own, nearest, dim=2, eps=1e-6)
    return (1 - (cosine.abs() if abs_cosine else cosine)) * valid[..., 0]


def _reduce(
    sides: list[Tensor],
    lengths: list[Tensor | None],
    weights: Tensor | None,
    point_reduction: PointReduction,
    batch_reduction: BatchReduction,
) -> Tensor | tuple[Tensor, ...]:
    """Combine the per-point terms of one or both directions, which are zero at padding."""
    is_plain = point_reduction == batch_reduction == "mean" and weights is lengths[0] is lengths[1] is None
    if is_plain and all(side.numel() for side in sides):  # the usual case, in the fewest calls
        return sides[0].mean() + sides[1].mean() if len(sides) > 1 else sides[0].mean()
    if weights is not None:
        sides = [side * weights[:, None] for side in sides]
    if point_reduction is None:
        return sides[0] if len(sides) == 1 else tuple(sides)
    if point_reduction == "max":
        per_cloud = F.pad(torch.cat(sides, 1), (0, 1)).amax(1)  # the extra zero serves empty clouds
    else:
        totals = [side.sum(1) for side in sides]
        if point_reduction == "mean":
            totals = [
                total / (max(side.shape[1], 1) if count is None else count.to(total.device).clamp(min=1))
                for total, side, count in zip(totals, sides, lengths, strict=False)
            ]
        per_cloud = torch.stack(totals).sum(0)
    if batch_reduction is None:
        return per_cloud
    if batch_reduction == "sum":
        return per_cloud.sum()
    if weights is None:
        return per_cloud.sum() / max(len(per_cloud), 1)
    return per_cloud.sum() / weights.sum().where(weights.sum() > 0, 1)
