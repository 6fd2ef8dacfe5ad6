"""Wood, paint, fabric and metal, as solid textures: a point's colour follows from where it is."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.parts import THINGS, chance

_NOISE_CELLS = 64
_FOLD = torch.tensor([[1.0, 0, 0.7], [0, 1, 0.7]])


class Finish(NamedTuple):
    """Colours are sRGB, from 0 to 1."""

    color: Sequence[float]
    grain: Sequence[float] = (1, 1, 1)  # cells of noise in a metre, along each axis
    contrast: float = 0  # of that noise
    line_color: Sequence[float] = (0, 0, 0)
    line_frequency: Sequence[float] = (0, 0, 0)  # lines in a metre across each axis, for stripes, planks and tiles
    line_share: float = 0  # of their spacing
    gloss: float = 0


def _color(random: Generator, low: Sequence[float], high: Sequence[float]) -> Sequence[float]:
    """Draw a hue, a saturation and a value between two such triples."""
    return colorsys.hsv_to_rgb(*random.uniform(low, high))


def any_color(random: Generator) -> Sequence[float]:
    """Draw white, black, grey, beige or a muted colour, which is what most furnishings are."""
    ranges = [
        ((0, 0, 0.85), (1, 0.05, 0.98)),
        ((0, 0, 0.08), (1, 0.2, 0.22)),
        ((0, 0, 0.25), (1, 0.1, 0.8)),
        ((0.04, 0.1, 0.25), (0.13, 0.5, 0.9)),
        ((0, 0.25, 0.25), (1, 0.85, 0.85)),
    ]
    return _color(random, *ranges[one_of(random, range(5), p=[0.2, 0.17, 0.18, 0.2, 0.25])])


def wood(random: Generator) -> Finish:
    value = random.uniform(0.18, 0.9)
    color = _color(random, (0.04 + 0.05 * value, 0.25, value), (0.06 + 0.06 * value, 0.7 - 0.2 * value, value))
    grain = random.permutation([3, 40, 40]) * random.uniform(0.5, 1.5)
    return Finish(color, grain.tolist(), random.uniform(0.03, 0.18), gloss=random.uniform(0, 0.25))


def paint(random: Generator) -> Finish:
    color = _color(random, (0, 0, 0.86), (1, 0.04, 0.98)) if chance(random, 0.35) else any_color(random)
    return Finish(color, contrast=random.uniform(0, 0.03), gloss=random.uniform(0, 0.35))


def fabric(random: Generator, patterned: float) -> Finish:
    """Draw cloth or leather, which has stripes, checks or blotches with the probability `patterned`."""
    cells = np.exp(random.uniform(np.log(5), np.log(80)))
    plain = Finish(any_color(random), [cells] * 3, random.uniform(0.01, 0.1), gloss=one_of(random, [0, 0, 0.3]))
    if not chance(random, patterned):
        return plain
    if chance(random, 0.4):
        return plain._replace(grain=[random.uniform(6, 25)] * 3, contrast=random.uniform(0.2, 0.8))
    frequency = random.uniform(3, 16) * (random.random(3) < 0.5)
    return plain._replace(
        line_color=any_color(random), line_frequency=frequency.tolist(), line_share=random.uniform(0.1, 0.5)
    )


def flooring(random: Generator) -> Finish:
    """Draw boards, tiles or carpet."""
    kind = one_of(random, ["boards", "tiles", "carpet"], p=[0.5, 0.2, 0.3])
    if kind == "carpet":
        return fabric(random, patterned=0.15)
    finish = wood(random) if kind == "boards" else paint(random)._replace(contrast=0.06, grain=(5, 5, 5))
    frequency = (random.uniform(4, 10), 0, 0.6) if kind == "boards" else (2.5, 0, 2.5)
    joints = np.multiply(finish.color, random.uniform(0.5, 0.9)).tolist()
    return finish._replace(line_color=joints, line_frequency=frequency, line_share=0.04)


def wall(random: Generator) -> Finish:
    if chance(random, 0.3):
        return fabric(random, patterned=0.4)
    return Finish(_color(random, (0, 0, 0.7), (0.25, 0.25, 0.97)), (2, 2, 2), random.uniform(0, 0.04))


def piece_finishes(random: Generator) -> list[Finish]:
    """Draw a finish for each of a piece's materials, in their order."""
    frame, other = (wood(random) if chance(random, 0.5) else paint(random) for _ in range(2))
    panel = frame if chance(random, 0.7) else other
    metal = Finish([one_of(random, [0.12, 0.55, 0.7, 0.9])] * 3, (8, 8, 8), 0.1, gloss=0.7)
    cloths = [fabric(random, patterned) for patterned in (0.1, 0.45, 0.5)]
    return [frame, panel, cloths[0], metal, *cloths[1:], *(fabric(random, patterned=0.3) for _ in THINGS)]


def apply_finishes(
    finishes: Sequence[Finish], materials: Tensor, positions: Tensor, random: Generator
) -> tuple[Tensor, Tensor]:
    """Return the (3, P) colours and (1, P) gloss at (3, P) `positions`, whose `materials` (P,) number the finishes."""
    tables = (
        torch.from_numpy(np.array(field, np.float32)).view(len(finishes), -1).T for field in zip(*finishes, strict=True)
    )
    color, grain, contrast, line_color, frequency, share, gloss = (
        table.gather(1, materials.expand(len(table), -1)) for table in tables
    )

    # Each point's three cell coordinates are folded into two, as a flat texture is far quicker to read.
    texture = torch.from_numpy(random.standard_normal((1, 1, _NOISE_CELLS, _NOISE_CELLS), np.float32))
    in_texture = (_FOLD * 2 / _NOISE_CELLS) @ (positions * grain)
    noise = F.grid_sample(texture, in_texture.T[None, None], padding_mode="reflection", align_corners=False).flatten()
    phase = positions * frequency + 0.6  # so that an axis with no lines is never on one
    is_line = (phase - phase.floor()).amin(0) < share
    return (color.lerp(line_color, is_line.float()) * (1 + contrast * noise)).clamp(0, 1), gloss
