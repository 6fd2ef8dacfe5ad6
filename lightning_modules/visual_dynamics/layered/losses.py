"""The layered network's extra loss."""

from torch import Tensor


def area_loss(segments: list[Tensor]) -> Tensor:
    """Return the mean over pixels of the sum of the finest segments (B, C, S, S). It makes them hug what moves."""
    return segments[0].sum(1).mean()
