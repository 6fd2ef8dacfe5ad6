"""Brute-force nearest neighbours in float64, for tests."""

from torch import Tensor


def nearest_neighbors(x: Tensor, y: Tensor, manhattan: bool = False) -> tuple[Tensor, Tensor]:
    """(N, 3), (M, 3) -> the squared or Manhattan distance (N,) and the lowest nearest index (N,)."""
    offsets = x.double()[:, None] - y.double()[None]
    distance, index = (offsets.abs() if manhattan else offsets.square()).sum(-1).min(1)
    return distance, index
