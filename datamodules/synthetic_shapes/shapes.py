"""The paper's synthetic shapes. Lengths are in pixels, with x right and y down.

A circle moves by (0, s), a triangle by (s, -s) with the same s, and a square by (t, 0).
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from oneview.datamodules.generated import uniform

SHAPES = ("circle", "triangle", "square")  # from back to front

# In widths of the frame. At the paper's 128 px, shapes are 26 to 38 px across and move by up to 10.
_RADII = 13 / 128, 19 / 128
TOP_SPEED = 10 / 128


class Layout(NamedTuple):
    """Three shapes in each of B frames."""

    centres: Tensor  # (B, 3, 2)
    radii: Tensor  # (B, 3), half the width
    colors: Tensor  # (B, 4, 3): the background, then the shapes

    def select(self, rows: Tensor | slice) -> Layout:
        return Layout(self.centres[rows], self.radii[rows], self.colors[rows])

    def moved(self, velocities: Tensor) -> Layout:
        return self._replace(centres=self.centres + velocities)


def random_layouts(count: int, size: int, random: Generator) -> Layout:
    """Draw shapes that start inside the frame, and may overlap. Each has one strong channel, a different one."""
    radii = size * uniform(random, *_RADII, count, 3)
    margins = radii[..., None]
    centres = margins - 0.5 + uniform(random, 0, 1, count, 3, 2) * (size - 2 * margins)

    strong_channel = random.permuted(np.tile(np.arange(3), (count, 1)), axis=1)  # (B, shape)
    is_strong = torch.eye(3, dtype=torch.bool)[strong_channel]  # (B, shape, channel)
    strong = uniform(random, 0.7, 1, count, 3, 3)
    weak = uniform(random, 0, 0.3, count, 3, 3)
    background = uniform(random, 0.71, 0.98, count, 1, 3)
    return Layout(centres, radii, torch.cat([background, torch.where(is_strong, strong, weak)], 1))


def random_velocities(count: int, size: int, random: Generator) -> Tensor:
    """Draw (count, 3, 2) velocities that follow the shapes' rules."""
    s, t = size * uniform(random, -TOP_SPEED, TOP_SPEED, 2, count)
    zero = torch.zeros_like(s)
    return torch.stack([zero, s, s, -s, t, zero], 1).view(count, 3, 2)


def coverage(layout: Layout, size: int) -> Tensor:
    """Return (B, 3, S, S): the share of each pixel that each shape would cover on its own."""
    offsets = torch.arange(size, device=layout.radii.device) - layout.centres[..., None]  # (B, shape, xy, S)
    x = offsets[:, :, 0, None, :].abs()  # (B, shape, 1, S)
    y = offsets[:, :, 1, :, None]  # (B, shape, S, 1)
    radii = layout.radii[..., None, None]

    # How far each pixel's centre is inside each shape's edge.
    circle = radii[:, 0] - (x[:, 0].square() + y[:, 0].square()).sqrt()
    inside_slopes = (radii[:, 1] - y[:, 1]) / 5**0.5 - x[:, 1] * (2 / 5**0.5)
    triangle = torch.minimum(radii[:, 1] + y[:, 1], inside_slopes)
    square = torch.minimum(radii[:, 2] - x[:, 2], radii[:, 2] - y[:, 2].abs())
    return torch.stack([circle, triangle, square], 1).add_(0.5).clamp_(0, 1)


def draw_shapes(layout: Layout, size: int) -> Tensor:
    """Return frames (B, 3, S, S) in [0, 1]."""
    frame, *colors = layout.colors[..., None, None].unbind(1)
    for color, covered in zip(colors, coverage(layout, size).split(1, 1), strict=True):
        frame = torch.lerp(frame, color, covered)
    return frame
