"""Random furniture, a function a class. Sizes are in metres, from a floor at y = 0, and fronts face -z."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.parts import FRAME, PANEL, SOFT, Assembly, around


def _legs(piece: Assembly, random: Generator, width: float, depth: float, height: float, thickness: float) -> None:
    """Four legs, square or round, perhaps tapered, splayed or joined by stretchers."""
    sides, taper = random.choice([4, 8]), random.choice([1, random.uniform(0.6, 0.9)])
    splay, radius = random.choice([0, 0, random.uniform(0.03, 0.12) * height]), thickness * 0.65
    x, z = (width - thickness) / 2 - splay, (depth - thickness) / 2 - splay
    for across, back in product((-1, 1), repeat=2):
        foot = across * (x + splay), back * (z + splay)
        piece.post(foot, (across * x, back * z), (0, height), (radius * taper, radius), sides)
    if height > 0.3 and splay == 0 and random.random() < 0.4:
        level = around(random.uniform(0.2, 0.45) * height, thickness * 0.7)
        for side in (-1, 1):
            piece.box(around(side * x, thickness * 0.6), level, (-z, z))
        if random.random() < 0.5:
            piece.box((-x, x), level, around(0, thickness * 0.6))


def _back(
    piece: Assembly, random: Generator, width: float, y: tuple[float, float], z: float, bar: float, lean: float = 0
) -> None:
    """An upright between two posts: solid, with upright slats, with cross rails, or with one opening."""
    style, inner, depth = random.integers(4), width / 2 - bar, around(z, bar * 0.7)
    for side in (-1, 1):
        piece.box((side * inner, side * width / 2), y, around(z, bar), FRAME, lean, y[0])
    top = y[1] - (y[1] - y[0]) * [1, 0.18, 0.15, random.uniform(0.3, 0.6)][style]
    piece.box((-inner, inner), (top, y[1]), depth, PANEL, lean, y[0])
    if style == 1:
        for x in np.linspace(-inner, inner, random.integers(4, 6) + int(3 * width))[1:-1]:
            piece.box(around(x, bar * 0.8), (y[0], top), depth, FRAME, lean, y[0])
    elif style == 2:
        for level in np.linspace(y[0], top, random.integers(3, 5))[1:-1]:
            piece.box((-inner, inner), around(level, bar * 1.2), depth, FRAME, lean, y[0])


def _fronts(piece: Assembly, x: tuple[float, float], y: tuple[float, float], z: float, grid: tuple[int, int]) -> None:
    """A grid of doors or drawers with handles, on the plane at `z`."""
    for (left, right), (low, high) in product(
        pairwise(np.linspace(*x, grid[0] + 1)), pairwise(np.linspace(*y, grid[1] + 1))
    ):
        piece.box((left + 0.012, right - 0.012), (low + 0.012, high - 0.012), (z - 0.015, z), PANEL)
        piece.box(around((left + right) / 2, 0.08), around((low + high) / 2, 0.03), (z - 0.04, z - 0.015), SOFT)


def chair(piece: Assembly, random: Generator) -> None:
    width, depth, seat, bar = random.uniform([0.4, 0.4, 0.38, 0.035], [0.6, 0.55, 0.55, 0.06])
    top = seat + random.uniform(0.03, 0.1)
    _legs(piece, random, width, depth, seat, bar)
    piece.box(around(0, width), (seat, top), around(0, depth), random.choice([PANEL, SOFT]))
    height, lean = top + random.uniform(0.3, 0.58), random.uniform(0, 0.25)
    _back(piece, random, width, (top, height), (depth - bar) / 2, bar, lean)
    if random.random() < 0.35:
        arm = top + random.uniform(0.16, 0.24)
        for x in (around(side * (width - bar) / 2, bar) for side in (-1, 1)):
            piece.box(x, (arm, arm + bar), (-depth / 2, depth / 2 + lean * (arm - top)))
            piece.box(x, (top, arm), (-depth / 2, bar - depth / 2))


def table(piece: Assembly, random: Generator) -> None:
    width, depth, height, slab, leg = random.uniform([0.6, 0.55, 0.38, 0.03, 0.05], [1.7, 0.95, 0.8, 0.08, 0.1])
    if random.random() < 0.3:
        piece.post((0, 0), (0, 0), (height, height + slab), (depth * 0.6, depth * 0.6), 20, PANEL)
        if random.random() < 0.6:
            piece.post((0, 0), (0, 0), (0.05, height), (leg, leg * 0.8), 10)
            piece.post((0, 0), (0, 0), (0, 0.05), (depth * 0.35, depth * 0.3), 16)
        else:
            _legs(piece, random, depth * 0.8, depth * 0.8, height, leg)
        return
    piece.box(around(0, width), (height, height + slab), around(0, depth), PANEL)
    inset = random.uniform(0, 0.14)
    _legs(piece, random, width - inset, depth - inset, height, leg)
    if random.random() < 0.3:
        piece.box(around(0, width - inset - leg), around(0.35 * height, 0.03), around(0, depth - inset - leg), PANEL)


def desk(piece: Assembly, random: Generator) -> None:
    width, depth, height, slab = random.uniform([1, 0.5, 0.68, 0.03], [1.7, 0.8, 0.78, 0.06])
    piece.box(around(0, width), (height, height + slab), around(0, depth), PANEL)
    first = random.choice([-1, 1])
    for side, has_drawers in ((first, True), (-first, random.random() < 0.35)):
        outer, inner = side * width / 2, side * (width / 2 - (random.uniform(0.3, 0.42) if has_drawers else 0.04))
        piece.box((inner, outer), (0, height), (0.04 - depth / 2, depth / 2))
        if has_drawers:
            span = min(inner, outer), max(inner, outer)
            _fronts(piece, span, (0.03, height), 0.04 - depth / 2, (1, int(random.integers(2, 5))))
    if random.random() < 0.5:
        piece.box(around(0, width - 0.08), (random.uniform(0.2, 0.5), height), (depth / 2 - 0.06, depth / 2 - 0.03))


def bookcase(piece: Assembly, random: Generator) -> None:
    width, depth, height, board = random.uniform([0.5, 0.25, 0.75, 0.025], [1.5, 0.45, 2, 0.055])
    inner = around(0, width - 2 * board)
    dividers = random.integers(0, 1 + int(width / 0.5))
    for x in np.linspace(board - width, width - board, 2 + dividers) / 2:
        piece.box(around(x, board), (0, height), around(0, depth))
    for y in np.linspace(board / 2 + 0.001, height - board / 2 - 0.001, 1 + round(height / random.uniform(0.3, 0.45))):
        piece.box(inner, around(y, board), around(0, depth - 0.004))
    if random.random() < 0.55:
        piece.box(inner, (0, height), (depth / 2, depth / 2 + 0.01), PANEL)


def wardrobe(piece: Assembly, random: Generator) -> None:
    width, depth, height = random.uniform([0.6, 0.42, 1.3], [1.8, 0.68, 2.2])
    base = random.choice([0, random.uniform(0.08, 0.22)])
    if base:
        _legs(piece, random, width, depth, base, 0.07)
    piece.box(around(0, width), (base, height), around(0, depth))
    doors, drawers, x = max(round(width / 0.5), 1), int(random.integers(3)), around(0, width - 0.04)
    _fronts(piece, x, (base + 0.03 + 0.2 * drawers, height - 0.03), -depth / 2, (doors, 1))
    _fronts(piece, x, (base + 0.03, base + 0.03 + 0.2 * drawers), -depth / 2, (1, drawers))
    if random.random() < 0.35:
        piece.box(around(0, width + 0.08), (height, height + 0.05), around(0, depth + 0.08))


def sofa(piece: Assembly, random: Generator) -> None:
    width, depth, seat, back, arm = random.uniform([1.3, 0.75, 0.26, 0.14, 0.1], [2.4, 1, 0.34, 0.26, 0.26])
    base, height, inner = random.uniform(0.03, 0.18), random.uniform(0.7, 1), width / 2 - arm
    _legs(piece, random, width - 0.05, depth - 0.05, base, 0.07)
    piece.box((-inner, inner), (base, seat), around(0, depth), PANEL)
    piece.box((-inner, inner), (seat, height), (depth / 2 - back, depth / 2), SOFT, random.uniform(0, 0.2), seat)
    arm_height = random.uniform(0.5, min(height, 0.75))
    for side in (-1, 1):
        piece.box((side * inner, side * width / 2), (base, arm_height), around(0, depth), SOFT)
    cushions = list(pairwise(np.linspace(-inner, inner, 1 + max(round(inner / 0.33), 2))))
    for left, right in cushions:
        piece.box((left + 0.012, right - 0.012), (seat, seat + 0.13), (-depth / 2, depth / 2 - back), SOFT)
    if len(cushions) > 2 and random.random() < 0.35:
        piece.box(cushions[random.choice([0, -1])], (0, seat + 0.13), (-depth / 2 - 0.6, -depth / 2), SOFT)


def bed(piece: Assembly, random: Generator) -> None:
    width, length, base, bar = random.uniform([0.9, 1.9, 0.05, 0.06], [1.9, 2.15, 0.3, 0.1])
    frame = base + random.uniform(0.1, 0.22)
    top = frame + random.uniform(0.1, 0.22)
    _legs(piece, random, width, length, base, bar)
    piece.box(around(0, width), (base, frame), around(0, length))
    piece.box(around(0, width - 0.08), (frame, top), around(0, length - 2 * bar), SOFT)
    _back(piece, random, width, (frame, top + random.uniform(0.25, 0.7)), (length - bar) / 2, bar)
    if random.random() < 0.4:
        _back(piece, random, width, (frame, top + random.uniform(0.05, 0.3)), (bar - length) / 2, bar)
    if random.random() < 0.6:
        for x in [0] if width < 1.3 else [-width / 4, width / 4]:
            piece.box(around(x, 0.52), (top, top + 0.1), (length / 2 - 0.52, length / 2 - 0.15), PANEL)


DESIGNS: dict[str, Callable[[Assembly, Generator], None]] = {
    design.__name__: design for design in (bed, bookcase, chair, desk, sofa, table, wardrobe)
}
