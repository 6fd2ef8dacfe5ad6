"""`nearest_neighbors`: a kernel finds the indices and distances, and PyTorch computes the gradients from them."""

from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.neighbors import cpu
from oneview.kernels.neighbors.cpu import MAX_COORDINATE
from oneview.kernels.support import interop
from oneview.kernels.support.devices import kernels_for
from oneview.kernels.support.precision import working_dtype

Metric = Literal["squared", "euclidean", "manhattan"]

_METRICS = get_args(Metric)


class Neighbors(NamedTuple):
    distance: Tensor  # (B, N); 0 where the index is -1
    index: Tensor  # type: ignore[assignment]  # (B, N); -1 for padding, and where the other cloud is empty


def nearest_neighbors(
    x: Tensor | Any,
    y: Tensor | Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    *,
    metric: Metric = "squared",
    check: bool = True,
) -> Neighbors:
    """For each point of `x` (B, N, 3), the nearest point of `y` (B, M, 3). Ties go to the lowest index.

    The lengths (B,) give each cloud's size in a padded batch; PyTorch3D's `Pointclouds` bring their own. Distances have
    gradients for both clouds. With `check=False` a GPU is not waited for, and there bad input gives arbitrary results.
    """
    x, x_lengths, _ = interop.unpack_cloud(x, x_lengths, None)
    y, y_lengths, _ = interop.unpack_cloud(y, y_lengths, None)
    return find_neighbors(x, y, x_lengths, y_lengths, metric, False, check)[0]


def find_neighbors(
    x: Tensor,
    y: Tensor,
    x_lengths: Tensor | None,
    y_lengths: Tensor | None,
    metric: Metric,
    both_ways: bool,
    check: bool = True,
) -> list[Neighbors]:
    """The neighbours from x to y and, with `both_ways`, from y to x. One search serves both."""
    if metric not in _METRICS:
        raise InputError(f"metric must be one of {_METRICS}, got {metric!r}")
    for name, points, lengths in (("x", x, x_lengths), ("y", y, y_lengths)):
        if points.ndim != 3 or points.shape[2] != 3:
            raise InputError(f"{name} must be (B, N, 3), got {tuple(points.shape)}")
        if lengths is not None and (lengths.shape != points.shape[:1] or lengths.is_floating_point()):
            raise InputError(f"{name}_lengths must be {len(points)} integers, got {lengths.dtype} {[*lengths.shape]}")
    if x.shape[0] != y.shape[0] or x.device != y.device:
        raise InputError(
            f"x and y must share a batch size and a device, got {len(x)} on {x.device} and {len(y)} on {y.device}"
        )
    dtype = working_dtype(x, y)
    x, x_lengths = _clear_padding(x if x.dtype == dtype else x.to(dtype), x_lengths)
    y, y_lengths = _clear_padding(y if y.dtype == dtype else y.to(dtype), y_lengths)
    arguments = x, y, x_lengths, y_lengths, metric == "manhattan", both_ways
    if interop.backend == "pytorch3d":
        results = interop.nearest_points(*arguments)
    elif x.requires_grad or y.requires_grad or type(x) is not Tensor or torch.compiler.is_compiling():
        results = nearest_points(*arguments, check)
    else:  # for small clouds, the dispatcher would take longer than the search
        results = _nearest_points(*arguments, check)
    found = [Neighbors(*results[:2]), Neighbors(*results[2:])][: 1 + both_ways]
    return [Neighbors(_root(side.distance), side.index) for side in found] if metric == "euclidean" else found


def take(values: Tensor, index: Tensor) -> Tensor:
    """The rows of `values` (B, M, 3) at `index` (B, N). Index -1 gives an arbitrary row, for the caller to mask."""
    if values.shape[1] == 0:
        values = torch.nn.functional.pad(values, (0, 0, 0, 1))
    return values.gather(1, index.clamp(min=0)[..., None].expand(-1, -1, 3))


def _clear_padding(points: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """Zero the padding, which may hold anything, so that it reaches neither the checks nor the gradients."""
    if lengths is None:
        return points, torch.full(points.shape[:1], points.shape[1], device=points.device)
    lengths = lengths.to(points.device, torch.int64)
    valid = torch.arange(points.shape[1], device=points.device) < lengths[:, None]
    return points.where(valid[..., None], 0), lengths


def _root(squares: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero, not infinite."""
    return squares.where(squares > 0, 1).sqrt() * (squares > 0)


def _name_the_fault(x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor) -> None:
    for name, points, lengths in (("x", x, x_lengths), ("y", y, y_lengths)):
        if not 0 <= lengths.min() <= lengths.max() <= points.shape[1]:
            raise InputError(f"{name}_lengths must lie between 0 and {points.shape[1]}, got {lengths.tolist()}")
        for cloud, point, _ in (~(points.abs() <= MAX_COORDINATE)).nonzero()[:1].tolist():
            raise InputError(
                f"{name}[{cloud}, {point}] is {points[cloud, point].tolist()}, but coordinates must be finite and at "
                f"most {MAX_COORDINATE:g}. Remove the point or, if it is padding, pass {name}_lengths."
            )


def _unfilled(x: Tensor, y: Tensor, lengths: Tensor, both_ways: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    (batch, n, _), m = x.shape, y.shape[1] if both_ways else 0
    return x.new_empty(batch, n), lengths.new_empty(batch, n), x.new_empty(batch, m), lengths.new_empty(batch, m)


def _nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, both_ways: bool, check: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Distance and index from x to y, then from y to x."""
    results, lengths = _unfilled(x, y, x_lengths, both_ways), (x_lengths.contiguous(), y_lengths.contiguous())
    if x.numel() == 0 or y.numel() == 0:
        if len(x) and (check or x.is_cpu):  # no kernel runs to notice a fault in the other cloud
            _name_the_fault(x, y, *lengths)
        return results[0].zero_(), results[1].fill_(-1), results[2].zero_(), results[3].fill_(-1)
    clouds = [(points.detach() if points.requires_grad else points).contiguous() for points in (x, y)]
    with kernels_for(x, cpu) as kernels:
        usable = kernels.search(clouds, lengths, manhattan, results)
    if (check or x.is_cpu) and not usable:
        _name_the_fault(x, y, *lengths)
    return results


nearest_points = torch.library.custom_op(
    "oneview::nearest_points", _nearest_points, mutates_args=(), device_types=("cpu", "cuda")
)


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(*inputs[:2], output[1], output[3])
    ctx.manhattan = inputs[4]


def _backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
    clouds, indices = ctx.saved_tensors[:2], ctx.saved_tensors[2:]
    gradients = [torch.zeros_like(cloud) for cloud in clouds]
    for own, other in ((0, 1), (1, 0)):
        index = indices[own]
        if index.numel() and clouds[other].numel():
            offsets, weights = clouds[own] - take(clouds[other], index), upstream[2 * own].where(index >= 0, 0)
            pull = offsets.sign() * weights[..., None] if ctx.manhattan else offsets * (2 * weights)[..., None]
            gradients[own] = gradients[own] + pull
            if ctx.needs_input_grad[other]:
                gradients[other] = gradients[other].scatter_add(1, index.clamp(min=0)[..., None].expand_as(pull), -pull)
    return *gradients, *[None] * 5


nearest_points.register_fake(lambda x, y, lengths, _, manhattan, both_ways, check: _unfilled(x, y, lengths, both_ways))
nearest_points.register_autograd(_backward, setup_context=_remember)
