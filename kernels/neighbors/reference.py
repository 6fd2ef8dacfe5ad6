"""Brute-force nearest neighbours in float64, against which the kernels are tested."""

from torch import Tensor


def nearest_neighbors(x: Tensor, y: Tensor, manhattan: bool = False) -> tuple[Tensor, Tensor]:
    """Compare every point of `x` (N, 3) with every point of `y` (M, 3).

    Returns:
        The squared or Manhattan distance (N,) to the nearest point, and the lowest index (N,) at that distance.
    """
    offsets = x.double()[:, None] - y.double()[None]  # (N, M, 3)
    per_axis = offsets.abs() if manhattan else offsets.square()
    distance, index = per_axis.sum(-1).min(1)
    return distance, index
