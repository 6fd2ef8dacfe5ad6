"""`nearest_neighbors`: a kernel finds the indices and distances, and PyTorch computes the gradients from them."""

from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.neighbors import cpu
from oneview.kernels.support.precision import working_dtype

Metric = Literal["squared", "euclidean", "manhattan"]

MAX_COORDINATE = 1e18  # squared distances stay finite in float32


class Neighbors(NamedTuple):
    distance: Tensor  # (B, N); 0 where the index is -1
    index: Tensor  # type: ignore[assignment]  # (B, N); -1 for padding, and where the other cloud is empty


def nearest_neighbors(
    x: Tensor,
    y: Tensor,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    *,
    metric: Metric = "squared",
) -> Neighbors:
    """For each point of `x` (B, N, 3), the nearest point of `y` (B, M, 3). Ties go to the lowest index.

    The lengths (B,) give each cloud's size in a padded batch. Distances have gradients for both clouds.
    """
    return find_neighbors(x, y, x_lengths, y_lengths, metric, both_ways=False)[0]


def find_neighbors(
    x: Tensor, y: Tensor, x_lengths: Tensor | None, y_lengths: Tensor | None, metric: Metric, both_ways: bool
) -> list[Neighbors]:
    """The neighbours from x to y and, with `both_ways`, from y to x. One search serves both."""
    if metric not in get_args(Metric):
        raise InputError(f"metric must be one of {get_args(Metric)}, got {metric!r}")
    for name, points, lengths in (("x", x, x_lengths), ("y", y, y_lengths)):
        if points.ndim != 3 or points.shape[2] != 3:
            raise InputError(f"{name} must be (B, N, 3), got {tuple(points.shape)}")
        if lengths is not None and (lengths.shape != points.shape[:1] or lengths.is_floating_point()):
            raise InputError(f"{name}_lengths must be {len(points)} integers, got {lengths.dtype} {[*lengths.shape]}")
    if len(x) != len(y) or x.device != y.device:
        raise InputError(
            f"x and y must share a batch size and a device, got {len(x)} on {x.device} and {len(y)} on {y.device}"
        )
    dtype = working_dtype(x, y)
    x, x_lengths = _clear_padding(x.to(dtype), x_lengths)
    y, y_lengths = _clear_padding(y.to(dtype), y_lengths)
    results = nearest_points(x, y, x_lengths, y_lengths, metric == "manhattan", both_ways)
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


def _check_values(name: str, points: Tensor, lengths: Tensor) -> None:
    if points.numel() == 0:
        return
    extremes = torch.stack([*points.aminmax(), *lengths.aminmax()]).tolist()  # one wait for a GPU
    if not 0 <= extremes[2] <= extremes[3] <= points.shape[1]:
        raise InputError(f"{name}_lengths must lie between 0 and {points.shape[1]}, got {lengths.tolist()}")
    if not -MAX_COORDINATE <= extremes[0] <= extremes[1] <= MAX_COORDINATE:
        cloud, point, _ = (~(points.abs() <= MAX_COORDINATE)).nonzero()[0].tolist()
        raise InputError(
            f"{name}[{cloud}, {point}] is {points[cloud, point].tolist()}, but coordinates must be finite and at most "
            f"{MAX_COORDINATE:g}. Remove the point or, if it is padding, pass {name}_lengths."
        )


def _unfilled(x: Tensor, y: Tensor, both_ways: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    forward, backward = x.new_zeros(x.shape[:2]), x.new_zeros(len(y), y.shape[1] if both_ways else 0)
    indices = [torch.full_like(distance, -1, dtype=torch.int64) for distance in (forward, backward)]
    return forward, indices[0], backward, indices[1]


@torch.library.custom_op("oneview::nearest_points", mutates_args=(), device_types=("cpu", "cuda"))
def nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, both_ways: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Distance and index from x to y, then from y to x."""
    _check_values("x", x, x_lengths)
    _check_values("y", y, y_lengths)
    results = _unfilled(x, y, both_ways)
    if x.numel() == 0 or y.numel() == 0:
        return results
    x, y, x_lengths, y_lengths = (tensor.detach().contiguous() for tensor in (x, y, x_lengths, y_lengths))
    if x.is_cuda:
        from oneview.kernels.neighbors import gpu  # Triton is installed on Linux only

        with torch.cuda.device(x.device):
            gpu.search(x, y, x_lengths, y_lengths, manhattan, results)
    else:
        cpu.search(x, y, x_lengths, y_lengths, manhattan, results)
    return results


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
    return *gradients, None, None, None, None


nearest_points.register_fake(lambda x, y, x_lengths, y_lengths, manhattan, both_ways: _unfilled(x, y, both_ways))
nearest_points.register_autograd(_backward, setup_context=_remember)
