"""The chamfer distance, with PyTorch3D's arguments and results."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.neighbors.op import Metric, check_clouds, find_neighbors, take
from oneview.kernels.support.interop import unpack_cloud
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
    """Compute the chamfer distance and the normal loss between two batches of clouds, x to y plus y to x.

    Args:
        x: Points (B, N, 3) or (B, N, 2), or PyTorch3D's `Pointclouds`, which bring their lengths and normals with them.
        y: Points (B, M, 3) or (B, M, 2), or `Pointclouds`.
        x_lengths: (B,), the size of each cloud if `x` is a padded batch.
        y_lengths: (B,), the same for `y`.
        x_normals: (B, N, 3), for the normal loss.
        y_normals: (B, M, 3), for the normal loss.
        weights: (B,), which scale the clouds. The batch mean then divides by their sum.
        batch_reduction: "mean", "sum", or None to keep a value for each cloud.
        point_reduction: "mean", "sum", "max" for the Hausdorff distance, or None to keep a value for each point.
        norm: PyTorch3D's way to choose the metric: 2 for "squared" and 1 for "manhattan".
        single_directional: Whether to leave out the terms from y to x.
        abs_cosine: Whether a point's normal loss is 1 - |cos| to its neighbour's normal, or 1 - cos.
        metric: The distance between two points: "squared" (the default), "euclidean" or "manhattan".
        check: Whether to wait for a GPU to report bad values, as in `nearest_neighbors`.

    Returns:
        The distance, and the normal loss or None unless both clouds have normals. With
        `point_reduction=None`, each is the pair
        (B, N), (B, M), or only the first if `single_directional`.
    """
    x, x_lengths, x_normals = unpack_cloud(x, x_lengths, x_normals)
    y, y_lengths, y_normals = unpack_cloud(y, y_lengths, y_normals)
    if x_normals is None or y_normals is None:
        x_normals = y_normals = None
    metric = _choose_metric(norm, metric)
    check_clouds(x, y, x_lengths, y_lengths, metric)
    _check_reductions(point_reduction, batch_reduction, has_normals=x_normals is not None)
    _check_normals(x, y, x_normals, y_normals)
    if weights is not None:
        _check_weights(weights, x.shape[0], check)

    directions = find_neighbors(x, y, x_lengths, y_lengths, metric, both_ways=not single_directional, check=check)
    lengths = [x_lengths] if single_directional else [x_lengths, y_lengths]
    distances = [neighbors.distance for neighbors in directions]
    loss = _reduce(distances, lengths, weights, point_reduction, batch_reduction)
    if x_normals is None or y_normals is None:
        return loss, None

    normal_losses = [_normal_loss(x_normals, y_normals, directions[0].index, abs_cosine)]
    if not single_directional:
        normal_losses.append(_normal_loss(y_normals, x_normals, directions[1].index, abs_cosine))
    return loss, _reduce(normal_losses, lengths, weights, point_reduction, batch_reduction)


def _choose_metric(norm: int, metric: Metric | None) -> Metric:
    if norm == 2:
        return metric or "squared"
    if norm == 1 and metric in (None, "manhattan"):
        return "manhattan"
    raise InputError(f"norm must be 2, or 1 for the Manhattan metric; got norm={norm}, metric={metric!r}")


def _check_reductions(point_reduction: PointReduction, batch_reduction: BatchReduction, has_normals: bool) -> None:
    if point_reduction not in ("mean", "sum", "max", None):
        raise InputError(f"point_reduction must be 'mean', 'sum', 'max' or None, got {point_reduction!r}")
    if batch_reduction not in ("mean", "sum", None):
        raise InputError(f"batch_reduction must be 'mean', 'sum' or None, got {batch_reduction!r}")
    if point_reduction is None and batch_reduction is not None:
        raise InputError("point_reduction=None needs batch_reduction=None")
    if point_reduction == "max" and has_normals:
        raise InputError("point_reduction='max' has no normal loss: leave the normals out")


def _check_normals(x: Tensor, y: Tensor, x_normals: Tensor | None, y_normals: Tensor | None) -> None:
    for name, normals, points in (("x", x_normals, x), ("y", y_normals, y)):
        if normals is not None and normals.shape != points.shape:
            raise InputError(f"{name}_normals must be {tuple(points.shape)} like {name}, got {tuple(normals.shape)}")


def _check_weights(weights: Tensor, batch: int, check_values: bool) -> None:
    if weights.shape != (batch,):
        raise InputError(f"weights must be ({batch},), got {tuple(weights.shape)}")
    if check_values and not torch.compiler.is_compiling() and not (weights >= 0).all():
        raise InputError(f"weights must be zero or positive, got {weights.tolist()}")


def _normal_loss(normals: Tensor, target_normals: Tensor, index: Tensor, abs_cosine: bool) -> Tensor:
    """Return each point's loss (B, N) against its neighbour's normal, and zero where it has no neighbour."""
    dtype = working_dtype(normals, target_normals)
    valid = index >= 0
    normals = normals.to(dtype).where(valid[..., None], 0)
    neighbor_normals = take(target_normals.to(dtype), index).where(valid[..., None], 0)
    cosine = F.cosine_similarity(normals, neighbor_normals, dim=2, eps=1e-6)
    if abs_cosine:
        cosine = cosine.abs()
    return (1 - cosine) * valid


def _reduce(
    directions: list[Tensor],
    lengths: list[Tensor | None],
    weights: Tensor | None,
    point_reduction: PointReduction,
    batch_reduction: BatchReduction,
) -> Tensor | tuple[Tensor, ...]:
    """Combine the per-point terms (B, N) of one or both directions, which are zero at padding."""
    is_plain_mean = point_reduction == "mean" and batch_reduction == "mean" and weights is None
    is_dense = all(length is None for length in lengths) and all(terms.numel() for terms in directions)
    if is_plain_mean and is_dense:  # the usual case, in the fewest calls
        mean = directions[0].mean()
        return mean if len(directions) == 1 else mean + directions[1].mean()

    if weights is not None:
        directions = [terms * weights[:, None] for terms in directions]
    if point_reduction is None:
        return directions[0] if len(directions) == 1 else tuple(directions)
    per_cloud = _reduce_points(directions, lengths, point_reduction)  # (B,)

    if batch_reduction is None:
        return per_cloud
    if batch_reduction == "sum":
        return per_cloud.sum()
    if weights is None:
        return per_cloud.sum() / max(len(per_cloud), 1)
    total_weight = weights.sum()
    return per_cloud.sum() / total_weight.where(total_weight > 0, 1)


def _reduce_points(directions: list[Tensor], lengths: list[Tensor | None], reduction: PointReduction) -> Tensor:
    if reduction == "max":
        return F.pad(torch.cat(directions, 1), (0, 1)).amax(1)  # the extra zero serves empty clouds
    totals = []
    for terms, length in zip(directions, lengths, strict=True):
        total = terms.sum(1)
        if reduction == "mean":
            count = max(terms.shape[1], 1) if length is None else length.to(total.device).clamp(min=1)
            total = total / count
        totals.append(total)
    return torch.stack(totals).sum(0)
