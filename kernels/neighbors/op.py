"""`nearest_neighbors`: a kernel finds the indices and distances, and PyTorch computes the gradients from them."""

from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.autograd.forward_ad import unpack_dual
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.neighbors import cpu, cpu_k
from oneview.kernels.neighbors.cpu import MAX_COORDINATE
from oneview.kernels.support import interop
from oneview.kernels.support.batching import folded_into_batch
from oneview.kernels.support.devices import kernels_for
from oneview.kernels.support.precision import working_dtype

Metric = Literal["squared", "euclidean", "manhattan"]

MAX_K = 128

_METRICS = get_args(Metric)


class Neighbors(NamedTuple):
    """Each point's nearest neighbour in the other cloud. For k neighbours, both fields are (B, N, k)."""

    distance: Tensor  # (B, N); 0 where the index is -1
    index: Tensor  # type: ignore[assignment]  # (B, N); -1 for padding, and where the other cloud runs out


def nearest_neighbors(
    x: Tensor | Any,
    y: Tensor | Any,
    x_lengths: Tensor | None = None,
    y_lengths: Tensor | None = None,
    *,
    k: int | None = None,
    metric: Metric = "squared",
    check: bool = True,
) -> Neighbors:
    """Find the nearest point of `y`, or the `k` nearest, to each point of `x`. Ties go to the lowest index.

    Args:
        x: The queries (B, N, 3) or (B, N, 2), or PyTorch3D's `Pointclouds`, which bring their lengths with them.
        y: The targets (B, M, 3) or (B, M, 2), or `Pointclouds`.
        x_lengths: (B,), the size of each cloud if `x` is a padded batch.
        y_lengths: (B,), the same for `y`.
        k: How many neighbours to find, up to 128. The results then have a third axis, with the nearest first.
        metric: The distance between two points: "squared", "euclidean" or "manhattan".
        check: Whether to wait for a GPU to report bad points and lengths. If not, their clouds' distances are NaN.

    Returns:
        The distance (B, N), which has gradients for both clouds, and the index (B, N) into `y`.
    """
    x, x_lengths, _ = interop.unpack_cloud(x, x_lengths, None)
    y, y_lengths, _ = interop.unpack_cloud(y, y_lengths, None)
    check_clouds(x, y, x_lengths, y_lengths, metric)
    if k is None:
        return find_neighbors(x, y, x_lengths, y_lengths, metric, both_ways=False, check=check)[0]
    if isinstance(k, float) or not 1 <= k <= MAX_K:
        raise InputError(f"k must be from 1 to {MAX_K}, as an integer, got {k}")

    dtype = working_dtype(x, y)
    x, x_lengths = prepare_cloud(x, x_lengths, dtype)
    y, y_lengths = prepare_cloud(y, y_lengths, dtype)
    manhattan = metric == "manhattan"
    distance, index = k_nearest_points(x.detach(), y.detach(), x_lengths, y_lengths, k, manhattan, check)
    if x.requires_grad or y.requires_grad or is_transformed(x, y):
        distance = _distances_to(x, y, index, manhattan)
    return Neighbors(_safe_sqrt(distance) if metric == "euclidean" else distance, index)


def find_neighbors(
    x: Tensor,
    y: Tensor,
    x_lengths: Tensor | None,
    y_lengths: Tensor | None,
    metric: Metric,
    both_ways: bool,
    check: bool = True,
) -> list[Neighbors]:
    """Search in one direction or in both, which then share their trees. The caller has run `check_clouds`.

    Returns:
        The neighbours from x to y and then, with `both_ways`, those from y to x.
    """
    dtype = working_dtype(x, y)
    x, x_lengths = prepare_cloud(x, x_lengths, dtype)
    y, y_lengths = prepare_cloud(y, y_lengths, dtype)
    manhattan = metric == "manhattan"

    if interop.backend == "pytorch3d":
        directions = [Neighbors(*interop.nearest_points(x, y, x_lengths, y_lengths, manhattan))]
        if both_ways:
            directions.append(Neighbors(*interop.nearest_points(y, x, y_lengths, x_lengths, manhattan)))
    elif is_transformed(x, y):
        _, x_index, _, y_index = nearest_points(
            x.detach(), y.detach(), x_lengths, y_lengths, manhattan, both_ways, check
        )
        directions = [Neighbors(_distances_to(x, y, x_index[..., None], manhattan)[..., 0], x_index)]
        if both_ways:
            directions.append(Neighbors(_distances_to(y, x, y_index[..., None], manhattan)[..., 0], y_index))
    else:
        # For small clouds the dispatcher takes longer than the search, so it is used only where it is needed.
        needs_dispatcher = x.requires_grad or y.requires_grad or type(x) is not Tensor or torch.compiler.is_compiling()
        search = nearest_points if needs_dispatcher else _nearest_points
        x_distance, x_index, y_distance, y_index = search(x, y, x_lengths, y_lengths, manhattan, both_ways, check)
        directions = [Neighbors(x_distance, x_index)]
        if both_ways:
            directions.append(Neighbors(y_distance, y_index))

    if metric == "euclidean":
        return [Neighbors(_safe_sqrt(distance), index) for distance, index in directions]
    return directions


def take(values: Tensor, index: Tensor) -> Tensor:
    """Return the rows (B, N, C) of `values` (B, M, C) at `index` (B, N). The caller must mask those at index -1."""
    if values.shape[1] == 0:
        values = F.pad(values, (0, 0, 0, 1))
    return values.gather(1, index.clamp(min=0)[..., None].expand(-1, -1, values.shape[2]))


def is_transformed(x: Tensor, y: Tensor) -> bool:
    """Say whether `torch.func` or forward-mode AD is at work, neither of which can use a custom op's gradient."""
    if torch.compiler.is_compiling():
        return False
    if torch._C._are_functorch_transforms_active():
        return True
    return unpack_dual(x).tangent is not None or unpack_dual(y).tangent is not None


def _distances_to(x: Tensor, y: Tensor, index: Tensor, manhattan: bool) -> Tensor:
    """Measure again in PyTorch, from `x` (B, N, 3) to the points of `y` at `index` (B, N, k)."""
    offsets = x[:, :, None] - take(y, index.flatten(1)).view(*index.shape, 3)
    per_axis = offsets.abs() if manhattan else offsets.square()
    return per_axis.sum(3) * (index >= 0)  # a product, so that a NaN stays


def check_clouds(x: Tensor, y: Tensor, x_lengths: Tensor | None, y_lengths: Tensor | None, metric: Metric) -> None:
    if metric not in _METRICS:
        raise InputError(f"metric must be one of {_METRICS}, got {metric!r}")
    for name, points, lengths in (("x", x, x_lengths), ("y", y, y_lengths)):
        if not isinstance(points, Tensor):
            raise InputError(
                f"{name} must be a tensor (B, N, 3) or PyTorch3D's Pointclouds, got {type(points).__name__}"
            )
        if points.ndim != 3 or points.shape[2] not in (2, 3):
            raise InputError(f"{name} must be (B, N, 3) or (B, N, 2), got {tuple(points.shape)}")
        if lengths is not None and (lengths.shape != points.shape[:1] or lengths.is_floating_point()):
            raise InputError(f"{name}_lengths must be {len(points)} integers, got {lengths.dtype} {[*lengths.shape]}")
    if x.shape[2] != y.shape[2]:
        raise InputError(f"x has {x.shape[2]} coordinates, but y has {y.shape[2]}")
    if x.shape[0] != y.shape[0] or x.device != y.device:
        raise InputError(
            f"x and y must share a batch size and a device, got {len(x)} on {x.device} and {len(y)} on {y.device}"
        )


def prepare_cloud(points: Tensor, lengths: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the points in `dtype` and in 3D, and their lengths.

    The padding may hold anything. It is zeroed, so that it reaches neither the checks nor the gradients.
    """
    if points.dtype != dtype:  # even a conversion that does nothing shows in the time of a small search
        points = points.to(dtype)
    batch, capacity, dimensions = points.shape
    if dimensions == 2:
        points = F.pad(points, (0, 1))
    if lengths is None:
        return points, torch.full((batch,), capacity, device=points.device)
    lengths = lengths.to(points.device, torch.int64)
    valid = torch.arange(capacity, device=points.device) < lengths[:, None]
    return points.where(valid[..., None], 0), lengths


def _safe_sqrt(squares: Tensor) -> Tensor:
    """Take a square root whose gradient at zero is zero, not infinite."""
    is_nonzero = squares != 0  # true for NaN, which must pass through
    return squares.where(is_nonzero, 1).sqrt() * is_nonzero


def _raise_for_bad_values(x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor) -> None:
    """Name the first bad length or point, if there is one. The kernels only report that one exists."""
    for name, points, lengths in (("x", x, x_lengths), ("y", y, y_lengths)):
        if not 0 <= lengths.min() <= lengths.max() <= points.shape[1]:
            raise InputError(f"{name}_lengths must lie between 0 and {points.shape[1]}, got {lengths.tolist()}")
        in_range = points.abs() <= MAX_COORDINATE  # false for NaN
        if not in_range.all():
            cloud, point, _ = (~in_range).nonzero()[0].tolist()
            raise InputError(
                f"{name}[{cloud}, {point}] is {points[cloud, point].tolist()}, but coordinates must be finite and at "
                f"most {MAX_COORDINATE:g}. Remove the point or, if it is padding, pass {name}_lengths."
            )


def _empty_results(x: Tensor, y: Tensor, lengths: Tensor, both_ways: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    batch, n, _ = x.shape
    m = y.shape[1] if both_ways else 0
    return x.new_empty(batch, n), lengths.new_empty(batch, n), x.new_empty(batch, m), lengths.new_empty(batch, m)


def _nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, both_ways: bool, check: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the distance and index from x to y, then those from y to x, which have no columns unless `both_ways`."""
    results = _empty_results(x, y, x_lengths, both_ways)
    check = check or x.is_cpu  # where there is nothing to wait for
    if x.numel() == 0 or y.numel() == 0:
        if check and len(x) > 0:  # no kernel runs to notice a fault in the other cloud
            _raise_for_bad_values(x, y, x_lengths, y_lengths)
        x_distance, x_index, y_distance, y_index = results
        return x_distance.zero_(), x_index.fill_(-1), y_distance.zero_(), y_index.fill_(-1)

    clouds = [(points.detach() if points.requires_grad else points).contiguous() for points in (x, y)]
    lengths = x_lengths.contiguous(), y_lengths.contiguous()
    with kernels_for(x, cpu) as kernels:
        usable = kernels.search(clouds, lengths, manhattan, results)
    if check and not (usable.cpu().all() if isinstance(usable, Tensor) else usable):
        _raise_for_bad_values(x, y, x_lengths, y_lengths)
    return results


nearest_points = torch.library.custom_op(
    "oneview::nearest_points", _nearest_points, mutates_args=(), device_types=("cpu", "cuda")
)


@nearest_points.register_fake
def _fake_nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, manhattan: bool, both_ways: bool, check: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return _empty_results(x, y, x_lengths, both_ways)


nearest_points.register_vmap(folded_into_batch(nearest_points))


@torch.library.custom_op("oneview::k_nearest_points", mutates_args=(), device_types=("cpu", "cuda"))
def k_nearest_points(
    x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, k: int, manhattan: bool, check: bool
) -> tuple[Tensor, Tensor]:
    """Return the distance and index (B, N, k) from x to y, with no gradient."""
    results = _no_neighbors(x, y, x_lengths, y_lengths, k)
    usable = False
    if x.numel() and y.numel():
        with kernels_for(x, cpu_k) as kernels:
            lengths = x_lengths.contiguous(), y_lengths.contiguous()
            usable = kernels.search((x.contiguous(), y.contiguous()), lengths, manhattan, results)
    if (check or x.is_cpu) and len(x) > 0 and not usable:
        _raise_for_bad_values(x, y, x_lengths, y_lengths)
    return results


def _no_neighbors(x: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor, k: int, *_: Any) -> tuple[Tensor, Tensor]:
    shape = *x.shape[:2], k
    return x.new_zeros(shape), x_lengths.new_full(shape, -1)


k_nearest_points.register_fake(_no_neighbors)
k_nearest_points.register_vmap(folded_into_batch(k_nearest_points))


def _setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
    x, y, _, _, manhattan, _, _ = inputs
    _, x_index, _, y_index = output
    ctx.save_for_backward(x, y, x_index, y_index)
    ctx.manhattan = manhattan
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any, grad_x_distance: Tensor | None, _grad_x_index: Any, grad_y_distance: Tensor | None, _grad_y_index: Any
) -> tuple[Tensor | None, ...]:
    x, y, x_index, y_index = ctx.saved_tensors
    if grad_x_distance is None:
        grad_x_distance = x.new_zeros(x_index.shape)
    if grad_y_distance is None:
        grad_y_distance = x.new_zeros(y_index.shape)
    if x.is_cuda and x.numel() and y.numel() and _may_fuse_gradient(grad_x_distance):
        from oneview.kernels.neighbors.gpu_gradient import differentiate  # Triton is installed on Linux only

        with torch.cuda.device(x.device):
            gradients = differentiate((x, y), (x_index, y_index), (grad_x_distance, grad_y_distance), ctx.manhattan)
        return *gradients, None, None, None, None, None

    grad_x = torch.zeros_like(x)
    grad_y = torch.zeros_like(y)
    if x_index.numel() and y.numel():
        grad_queries = _query_gradient(x, y, x_index, grad_x_distance, ctx.manhattan)
        grad_x = grad_x + grad_queries
        if ctx.needs_input_grad[1]:
            grad_y = _add_rows(grad_y, x_index, -grad_queries)
    if y_index.numel() and x.numel():
        grad_queries = _query_gradient(y, x, y_index, grad_y_distance, ctx.manhattan)
        grad_y = grad_y + grad_queries
        if ctx.needs_input_grad[0]:
            grad_x = _add_rows(grad_x, y_index, -grad_queries)
    return grad_x, grad_y, None, None, None, None, None


def _may_fuse_gradient(upstream: Tensor) -> bool:
    """Say whether one kernel may do the backward pass. It cannot be traced, differentiated or repeated exactly."""
    is_traced = (
        is_fake(upstream) or torch._C._functorch.is_legacy_batchedtensor(upstream) or is_transformed(upstream, upstream)
    )
    return not (is_traced or torch.is_grad_enabled() or torch.are_deterministic_algorithms_enabled())


def _query_gradient(queries: Tensor, targets: Tensor, index: Tensor, grad_distance: Tensor, manhattan: bool) -> Tensor:
    """Return each query's gradient (B, N, 3) from its distance. Its neighbour's gradient is the opposite."""
    offsets = queries - take(targets, index)
    grad_distance = grad_distance.where(index >= 0, 0)[..., None]
    if manhattan:
        return offsets.sign() * grad_distance
    return offsets * (2 * grad_distance)


def _add_rows(totals: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """Add `rows` (B, N, 3) to `totals` (B, M, 3) at `index` (B, N). The rows at index -1 must be zero."""
    return totals.scatter_add(1, index.clamp(min=0)[..., None].expand_as(rows), rows)


nearest_points.register_autograd(_backward, setup_context=_setup_context)
