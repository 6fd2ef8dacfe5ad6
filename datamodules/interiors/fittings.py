"""What several kinds of furniture share: legs, carcasses, and the things that lie on them."""

from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.parts import FRAME, PANEL, Span, around
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.parts import METAL, THINGS, Workshop, chance

_TURNED_PROFILE = np.array([(0, 0.5), (0.1, 0.8), (0.15, 0.55), (0.6, 1.1), (0.7, 0.7), (0.75, 1.2), (1, 1.2)])


def four_legs(shop: Workshop, random: Generator, width: float, depth: float, height: float, thickness: float) -> None:
    """Add legs under the corners of a rectangle: square, tapered, turned, or thin metal ones."""
    style = one_of(random, ["square", "tapered", "turned", "metal"], p=[0.45, 0.2, 0.1, 0.25])
    splay = random.uniform(0.03, 0.18) * height if style in ("tapered", "metal") and chance(random, 0.5) else 0
    x = (width - thickness) / 2
    z = (depth - thickness) / 2
    radius = thickness / 2
    for sign_x, sign_z in product((-1, 1), repeat=2):
        foot = (sign_x * x, 0, sign_z * z)
        top = (sign_x * (x - splay / 2), height, sign_z * (z - splay / 2))
        if style == "square":
            shop.box(around(foot[0], thickness), (0, height), around(foot[2], thickness))
        elif style == "tapered":
            shop.turned(foot, top, [(0, 0.6 * radius), (1, 1.1 * radius)])
        elif style == "turned":
            shop.turned(foot, top, (_TURNED_PROFILE * [1, radius]).tolist())
        else:
            shop.tube([foot, top], 0.3 * radius + 0.006)


def rails(shop: Workshop, width: float, depth: float, y: Span, thickness: float, material: int = FRAME) -> None:
    """Add a rectangular frame, such as a table's apron or a ring of stretchers."""
    for sign in (-1, 1):
        shop.box(around(0, width - 2 * thickness), y, around(sign * (depth - thickness) / 2, thickness), material)
        shop.box(around(sign * (width - thickness) / 2, thickness), y, around(0, depth), material)


def cabinet(shop: Workshop, random: Generator, x: Span, y: Span, z: Span, columns: int, rows: int) -> None:
    """Add a closed box with a grid of doors or drawers on its front."""
    front = z[0] + 0.018
    shop.box(x, y, (front, z[1]))
    border = one_of(random, [0, 0.02])
    handles = one_of(random, ["none", "knob", "bar"])
    column_spans = pairwise(np.linspace(x[0] + border, x[1] - border, columns + 1))
    row_spans = pairwise(np.linspace(y[0] + border, y[1] - border, rows + 1))
    gap = random.uniform(0.003, 0.01)
    for (left, right), (bottom, top) in product(column_spans, row_spans):
        shop.box((left + gap, right - gap), (bottom + gap, top - gap), (z[0], front), PANEL)
        if handles != "none":
            size = (0.03, 0.03) if handles == "knob" else (0.14, 0.015)
            is_door = top - bottom > right - left
            across, up = size[::-1] if is_door else size
            handle_x = right - 0.05 if is_door else (left + right) / 2
            shop.box(around(handle_x, across), around((bottom + top) / 2, up), (z[0] - 0.025, z[0]), METAL)


def shelving(shop: Workshop, x: Span, y: Span, z: Span, columns: int, rows: int, thickness: float) -> None:
    """Add an open grid of uprights and shelves."""
    uprights = np.linspace(x[0] + thickness / 2, x[1] - thickness / 2, columns + 1)
    for upright in uprights:
        shop.box(around(upright, thickness), y, z)
    for level in np.linspace(y[0] + thickness / 2, y[1] - thickness / 2, rows + 1):
        shop.box((uprights[0], uprights[-1]), around(level, thickness - 0.002), (z[0] + 0.002, z[1] - 0.002))


def things_on(shop: Workshop, random: Generator, x: Span, y: float, z: Span, tallest: float, count: int) -> None:
    """Stand vases, lamps, books and screens on the rectangle at height `y`."""
    for _ in range(count):
        material = one_of(random, THINGS)
        at_x = np.interp(random.random(), (0, 1), x) * 0.85 + 0.15 * np.mean(x)
        at_z = np.interp(random.random(), (0, 1), z) * 0.6 + 0.4 * np.mean(z)
        height = random.uniform(0.3, 1) * tallest
        kind = one_of(random, ["vase", "flat", "upright"])
        if kind == "vase":
            radii = random.uniform(0.01, 0.09, 4)
            profile = list(zip(np.linspace(0, 1, 4), radii, strict=True))
            shop.turned((at_x, y, at_z), (at_x, y + height, at_z), profile, material)
        elif kind == "flat":
            across, deep, thick = random.uniform([0.1, 0.1, 0.01], [0.35, 0.22, 0.08])
            shop.box(around(at_x, across), (y, y + thick), around(at_z, deep), material)
        else:
            across, deep = random.uniform([0.03, 0.02], [0.35, 0.18])
            shop.box(around(at_x, across), (y, y + height), around(at_z, deep), material)
