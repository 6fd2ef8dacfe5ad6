"""Chairs and stools."""

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.designs import add_back
from oneview.datamodules.furniture.parts import FRAME, PANEL, SOFT, around
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.fittings import four_legs, rails
from oneview.datamodules.interiors.parts import METAL, Workshop, chance


def dining_chair(shop: Workshop, random: Generator) -> None:
    """Build a chair on four legs, with a wooden or an upholstered back. Some are of bar height."""
    width, depth, thickness = random.uniform([0.38, 0.38, 0.025], [0.52, 0.5, 0.05])
    height = random.uniform(0.6, 0.72) if chance(random, 0.15) else random.uniform(0.4, 0.46)
    is_upholstered = chance(random, 0.3)
    seat_top = height + (random.uniform(0.05, 0.1) if is_upholstered else random.uniform(0.015, 0.04))
    back = seat_top, seat_top + random.uniform(0.3, 0.55)
    lean = random.uniform(0.03, 0.22)
    four_legs(shop, random, width, depth, height, thickness)
    shop.cushion(around(0, width), (height, seat_top), around(0, depth), 0.02, SOFT if is_upholstered else PANEL)
    if chance(random, 0.6):
        rails(shop, width - 0.01, depth - 0.01, (height - 0.05, height), 0.02)
    if height > 0.5 or chance(random, 0.3):
        rails(shop, width - 0.01, depth - 0.01, around(0.4 * height, 0.025), 0.018)
    if is_upholstered:
        shop.cushion(around(0, width), back, (depth / 2 - 0.06, depth / 2), 0.025, lean=lean)
    else:
        add_back(shop, random, width, back, (depth - thickness) / 2, thickness, lean)
    if chance(random, 0.15):
        x = (width - thickness) / 2
        arm = [(x, seat_top, -depth / 3), (x, seat_top + 0.2, -depth / 3), (x, seat_top + 0.21, depth / 2)]
        shop.tube_pair(arm, thickness / 2, FRAME)


def tubular_chair(shop: Workshop, random: Generator) -> None:
    """Build a thin seat and back on a metal frame that has legs, folds, or is one bent cantilever."""
    width, depth, height, top = random.uniform([0.38, 0.36, 0.42, 0.75], [0.56, 0.5, 0.48, 0.95])
    x = width / 2 - 0.01
    z = depth / 2
    lean = random.uniform(0.1, 0.3)
    back_top = (x, top, z + lean * (top - height))
    frames = {
        "legs": [
            [(x, 0, -z), (x, height, 0.04 - z), (x, height, z - 0.04), (x, 0, z + 0.05)],
            [(x, height, z), back_top],
        ],
        "folding": [[(x, 0, -z), back_top], [(x, 0, z + 0.08), (x, height, -z / 3)]],
        "cantilever": [[(x, 0.01, z), (x, 0.01, -z), (x, height, -z), (x, height, z), back_top]],
    }
    radius = random.uniform(0.008, 0.015)
    for path in frames[one_of(random, list(frames), p=[0.55, 0.25, 0.2])]:
        shop.tube_pair(path, radius)
    thickness = random.uniform(0.012, 0.04)
    material = one_of(random, [PANEL, SOFT])
    back_bottom = height if chance(random, 0.5) else top - random.uniform(0.12, 0.25)
    back_z = around(z + lean * (back_bottom - height) + 0.02, thickness)
    shop.cushion(around(0, width), (height, height + thickness), around(0, depth), 0.06, material)
    shop.cushion(around(0, width), (back_bottom, top), back_z, 0.06, material, lean, bend=0.03)


def moulded_chair(shop: Workshop, random: Generator) -> None:
    """Build a chair in one piece, whose back legs rise to an arched back that is open below its top."""
    width, depth, height, top = random.uniform([0.38, 0.36, 0.42, 0.76], [0.5, 0.46, 0.47, 0.92])
    radius, splay, lean, arch = random.uniform([0.013, 0, 0.05, 0.02], [0.024, 0.07, 0.25, 0.12])
    x = width / 2 - radius
    z = depth / 2 - radius
    top_z = z + lean * (top - height)
    shop.tube_pair([(x + splay / 2, 0, -z - splay / 2), (x, height, -z)], radius, FRAME)
    rise = [(x + splay / 2, 0, z + splay), (x, height, z), (x, top - arch, top_z), (x - arch, top, top_z + 0.01)]
    shop.tube_pair([*rise, (0, top, top_z + 0.02)], radius, FRAME)
    shop.cushion(around(0, width), (height - 0.02, height + 0.02), around(0, depth), 0.06, FRAME)
    band = top - random.uniform(0.08, 0.3), top
    band_z = around(z + lean * (band[0] - height) + 0.02, 0.02)
    shop.cushion(around(0, width - radius), band, band_z, 0.06, FRAME, lean, bend=0.02)


def swivel_chair(shop: Workshop, random: Generator) -> None:
    """Build an office chair on a star of castors, with a low or a high back, and perhaps arms."""
    width, depth, height, reach = random.uniform([0.4, 0.4, 0.4, 0.26], [0.58, 0.52, 0.52, 0.35])
    hub = random.uniform(0.1, 0.17)
    for angle in random.uniform(0, 2 * np.pi) + np.arange(5) * 2 * np.pi / 5:
        x, z = reach * np.cos(angle), reach * np.sin(angle)
        shop.tube([(0, hub, 0), (x, 0.075, z)], 0.018, sides=6)
        shop.tube([(x - 0.02, 0.03, z), (x + 0.02, 0.03, z)], 0.03, FRAME, sides=6)
    shop.tube([(0, hub - 0.04, 0), (0, height, 0)], random.uniform(0.018, 0.03))
    shop.box(around(0, 0.16), (height - 0.04, height), around(0, 0.22), METAL)

    padding = random.uniform(0.015, 0.1)
    seat_top = height + padding
    gap = one_of(random, [0, 0, random.uniform(0.05, 0.15)])
    back = seat_top + gap - 0.02, seat_top + random.uniform(0.35, 0.85)
    back_width = width * random.uniform(0.8, 1)
    lean, bend = random.uniform([0.03, 0], [0.22, 0.06])
    shop.cushion(around(0, width), (height, seat_top), around(0, depth), 0.06)
    shop.cushion(around(0, back_width), back, around(depth / 2, 0.7 * padding + 0.01), 0.06, SOFT, lean, bend)
    if gap:
        shop.tube(
            [(0, height, depth / 2 - 0.05), (0, height, depth / 2 + 0.03), (0, back[0] + 0.1, depth / 2 + 0.04)], 0.02
        )

    arms = one_of(random, ["none", "loop", "padded"], p=[0.35, 0.45, 0.2])
    x = width / 2 + 0.02
    arm_top = seat_top + random.uniform(0.15, 0.22)
    if arms == "loop":
        loop = [
            (x, height, -0.05),
            (x, arm_top - 0.03, -0.16),
            (x, arm_top, -0.1),
            (x, arm_top, 0.15),
            (x, height, 0.14),
        ]
        shop.tube_pair(loop, 0.016, one_of(random, [METAL, FRAME]))
    elif arms == "padded":
        for sign in (-1, 1):
            shop.cushion(around(sign * x, 0.05), (height, arm_top), (0.05 - depth / 2, depth / 2), 0.05)


def stool(shop: Workshop, random: Generator) -> None:
    """Build a round or square seat with no back."""
    width, height, thickness = random.uniform([0.3, 0.4, 0.015], [0.42, 0.72, 0.05])
    four_legs(shop, random, 0.9 * width, 0.9 * width, height, random.uniform(0.025, 0.04))
    if chance(random, 0.6):
        shop.tube([(0, height, 0), (0, height + thickness, 0)], 0.58 * width, PANEL, sides=16)
    else:
        shop.cushion(around(0, width), (height, height + thickness), around(0, width), 0.02, PANEL)
    if height > 0.55:
        rails(shop, 0.85 * width, 0.85 * width, around(0.35 * height, 0.02), 0.018)
