"""Tables, desks, bookcases and wardrobes. As in Pix3D, a bedside cabinet is a table."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.parts import FRAME, PANEL, around
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.fittings import cabinet, four_legs, rails, shelving, things_on
from oneview.datamodules.interiors.parts import METAL, Workshop, chance


def _top(shop: Workshop, random: Generator, width: float, depth: float, height: float, most_things: int) -> None:
    """Add a flat top on supports of that `height`. Half of them have things on them."""
    surface = height + random.uniform(0.018, 0.05)
    shop.box(around(0, width), (height, surface), around(0, depth), PANEL)
    count = int(random.integers(1, most_things + 1)) if chance(random, 0.5) else 0
    things_on(shop, random, around(0, width), surface, around(0, depth), 0.4, count)


def table(shop: Workshop, random: Generator) -> None:
    """Build a dining, bar, coffee or side table on four legs, perhaps with an apron, stretchers or a shelf."""
    sizes = {
        "dining": ([0.75, 0.7, 0.69], [2.1, 1, 0.74]),
        "bar": ([0.6, 0.6, 0.85], [1.4, 0.8, 1.05]),
        "coffee": ([0.75, 0.5, 0.33], [1.25, 0.8, 0.47]),
        "side": ([0.38, 0.35, 0.38], [0.6, 0.58, 0.68]),
    }
    kind = one_of(random, list(sizes), p=[0.45, 0.1, 0.22, 0.23])
    width, depth, height = random.uniform(*sizes[kind])
    _top(shop, random, width, depth, height, 4)
    inset = one_of(random, [0.002, random.uniform(0.03, 0.2) * depth])
    thickness = random.uniform(0.03, 0.08 if kind == "dining" else 0.06)
    width, depth = width - inset, depth - inset
    four_legs(shop, random, width, depth, height, thickness)
    if chance(random, 0.6):
        rails(shop, width - 0.01, depth - 0.01, (height - random.uniform(0.03, 0.1), height), 0.02)
    low = random.uniform(0.15, 0.5) * height
    if kind in ("coffee", "side") and chance(random, 0.45):
        shop.box(around(0, width - thickness), around(low, 0.018), around(0, depth - thickness), PANEL)
    elif chance(random, 0.7 if kind == "bar" else 0.12):
        x, z = (width - thickness) / 2, (depth - thickness) / 2
        shop.tube_pair([(x, low, -z), (x, low, z)], 0.022, FRAME, sides=4)
        shop.tube([(-x, low, 0), (x, low, 0)], 0.022, FRAME, sides=4)


def round_table(shop: Workshop, random: Generator) -> None:
    """Build a round table on a pedestal or on legs."""
    radius, height, thickness = random.uniform([0.22, 0.42, 0.018], [0.6, 0.74, 0.04])
    shop.tube([(0, height, 0), (0, height + thickness, 0)], radius, PANEL, sides=24)
    if chance(random, 0.4):
        stem = random.uniform(0.025, 0.06)
        profile = [(0, 0.55 * radius), (0.03, 0.5 * radius), (0.1, stem), (1, stem)]
        shop.turned((0, 0, 0), (0, height, 0), profile, one_of(random, [FRAME, METAL]), sides=12)
    else:
        four_legs(shop, random, 1.3 * radius, 1.3 * radius, height, random.uniform(0.03, 0.06))
    things_on(shop, random, around(0, radius), height + thickness, around(0, radius), 0.3, int(random.integers(3)))


def bedside_table(shop: Workshop, random: Generator) -> None:
    """Build a small cabinet with drawers, an open shelf, or both."""
    width, depth, height = random.uniform([0.35, 0.32, 0.42], [0.58, 0.48, 0.68])
    leg_height = one_of(random, [0, random.uniform(0.1, 0.55) * height])
    if leg_height:
        four_legs(shop, random, width, depth, leg_height, 0.04)
    x, z = around(0, width), around(0, depth)
    drawers_from = leg_height if chance(random, 0.6) else (leg_height + height) / 2
    if drawers_from > leg_height:
        shelving(shop, x, (leg_height, drawers_from), z, 1, 1, 0.02)
    rows = max(round((height - drawers_from) / random.uniform(0.17, 0.3)), 1)
    cabinet(shop, random, x, (drawers_from, height), z, 1, rows)
    overhang = one_of(random, [0.002, 0.03])
    _top(shop, random, width + overhang, depth + overhang, height, 2)


def desk(shop: Workshop, random: Generator) -> None:
    """Build a desk whose ends stand on drawers, panels or frames, perhaps with shelves above it."""
    width, depth, height = random.uniform([0.75, 0.48, 0.68], [1.7, 0.8, 0.75])
    _top(shop, random, width, depth, height, 6)
    z = 0.01 - depth / 2, depth / 2 - 0.01
    supports = ["drawers", "panel", "frame"]
    odds = [0.45, 0.3, 0.25] if width > 1 else [0, 0.55, 0.45]
    first = one_of(random, supports, p=odds)
    second = first if chance(random, 0.5) else one_of(random, supports, p=odds)
    drawer_width = random.uniform(0.3, 0.42)
    for sign, support in ((-1, first), (1, second)):
        end = sign * (width / 2 - 0.01)
        if support == "drawers":
            left, right = sorted([end, end - sign * drawer_width])
            cabinet(shop, random, (left, right), (0, height), z, 1, int(random.integers(1, 5)))
        elif support == "panel":
            shop.box((end, end - sign * 0.03), (0, height), z)
        else:
            x = end - sign * 0.02
            loop = [(x, height, z[0] + 0.02), (x, 0.02, z[0] + 0.02), (x, 0.02, z[1] - 0.02), (x, height, z[1] - 0.02)]
            shop.tube(loop, 0.022, sides=4)
    if chance(random, 0.55):
        cabinet(shop, random, around(0, width - 0.03), (height - 0.11, height), z, int(random.integers(1, 4)), 1)
    if chance(random, 0.4):
        shop.box(around(0, width - 0.06), (random.uniform(0.2, 0.5), height), (z[1] - 0.05, z[1] - 0.03))
    if chance(random, 0.15):
        hutch = height + 0.03, height + random.uniform(0.25, 0.75)
        shelving(shop, around(0, width), hutch, (z[1] - 0.25, z[1]), int(random.integers(1, 4)), 2, 0.02)


def bookcase(shop: Workshop, random: Generator) -> None:
    """Build a tall case or a grid of cubes, which is often full of things."""
    is_grid = chance(random, 0.45)
    columns = int(random.integers(1, 5 if is_grid else 3))
    rows = int(random.integers(2, 5 if is_grid else 7))
    width = columns * (0.36 if is_grid else random.uniform(0.4, 0.85))
    height = rows * (0.36 if is_grid else random.uniform(0.3, 0.38))
    depth, thickness = random.uniform([0.26, 0.018], [0.4, 0.045])
    x, z = around(0, width), around(0, depth)
    shelving(shop, x, (0, height), z, columns, rows, thickness)
    if chance(random, 0.2 if is_grid else 0.85):
        shop.box(x, (0, height), (depth / 2, depth / 2 + 0.008), PANEL)
    for floor, ceiling in pairwise(np.linspace(thickness, height, rows + 1)) if chance(random, 0.6) else ():
        things_on(shop, random, x, floor, z, ceiling - floor - thickness, int(random.integers(int(1 + 6 * width))))


def wardrobe(shop: Workshop, random: Generator) -> None:
    """Build a wardrobe with doors, and perhaps legs, drawers and a cornice."""
    width, depth, height = random.uniform([0.5, 0.42, 1.5], [2, 0.65, 2.35])
    bottom = random.uniform(0.05, 0.2) if chance(random, 0.35) else 0
    if bottom:
        four_legs(shop, random, width, depth, bottom, 0.06)
    x, z = around(0, width), around(0, depth)
    if drawers := one_of(random, range(3), p=[0.6, 0.25, 0.15]):
        cabinet(shop, random, x, (bottom, bottom + 0.22 * drawers), z, 1, drawers)
    cabinet(shop, random, x, (bottom + 0.22 * drawers, height), z, max(round(width / 0.5), 1), 1)
    if chance(random, 0.3):
        shop.box(around(0, width + 0.07), (height, height + 0.04), around(0, depth + 0.07))
