"""The batch that Visual Dynamics takes."""

from typing import NamedTuple

from torch import Tensor

from oneview.datamodules.synthetic_shapes.shapes import Layout


class Pairs(NamedTuple):
    first: Tensor  # (B, 3, S, S) in [0, 1]
    second: Tensor
    numbers: Tensor  # (B,) in the split; they seed what is sampled for each pair
    layout: Layout | None = None  # of generated first frames; only for scoring
