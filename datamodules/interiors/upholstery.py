"""Sofas, armchairs and beds."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.designs import add_back
from oneview.datamodules.furniture.parts import FRAME, SOFT, around
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.fittings import four_legs
from oneview.datamodules.interiors.parts import LINEN, THINGS, THROW, Workshop, chance


def sofa(shop: Workshop, random: Generator) -> None:
    _couch(shop, random, random.uniform(1.3, 2.5), random.uniform(0.78, 1.02), random.uniform(0.02, 0.2))


def armchair(shop: Workshop, random: Generator) -> None:
    _couch(shop, random, random.uniform(0.62, 0.95), random.uniform(0.62, 0.88), random.uniform(0.03, 0.26))


def _couch(shop: Workshop, random: Generator, width: float, depth: float, leg_height: float) -> None:
    """Build an upholstered seat with square, rolled or no arms. A wide one may have a chaise at one end."""
    is_single = width < 1
    seat_top, height, radius, lean = random.uniform([0.39, 0.66, 0.02, 0], [0.48, 0.95, 0.09, 0.25])
    arms = one_of(random, ["none", "square", "rolled"], p=[0.13, 0.6, 0.27])
    arm_width = 0 if arms == "none" else random.uniform(0.06, 0.16 if is_single else 0.27)
    arm_top = min(random.uniform(0.54, 0.75), height)
    back_z = depth / 2 - random.uniform(0.08, 0.2)
    inner = width / 2 - arm_width
    base_top = max(seat_top - random.uniform(0.1, 0.17), leg_height + 0.05)

    four_legs(shop, random, width - 0.06, depth - 0.06, leg_height, 0.05)
    shop.cushion((-inner, inner), (leg_height, base_top), (0.02 - depth / 2, depth / 2), 0.02)
    shop.cushion((-inner - 0.02, inner + 0.02), (base_top - 0.04, height), (back_z, depth / 2), radius, lean=lean / 2)
    for sign in (-1, 1) if arm_width else ():
        shop.cushion((sign * inner, sign * width / 2), (leg_height, arm_top), around(0, depth), radius)
        if arms == "rolled":
            roll_x = around(sign * (inner + 0.65 * arm_width), 1.35 * arm_width)
            shop.cushion(roll_x, (arm_top - 0.14, arm_top + 0.02), around(0, depth + 0.01), 0.08)

    seats = 1 if chance(random, 0.15) else max(round(inner / random.uniform(0.3, 0.45)), 1)
    spans = list(pairwise(np.linspace(-inner, inner, seats + 1)))
    back_padding = random.uniform(0.1, 0.2) if chance(random, 0.3 if is_single else 0.65) else 0
    padding_top = height + random.uniform(-0.03, 0.1)
    for span in spans:
        shop.cushion(span, (base_top, seat_top), (-depth / 2, back_z), radius)
        if back_padding:
            padding_z = back_z - back_padding - 0.03, back_z - 0.03
            shop.cushion(span, (seat_top, padding_top), padding_z, radius + 0.02, lean=lean)
    if seats > 2 and chance(random, 0.3):
        chaise_z = -depth / 2 - random.uniform(0.5, 0.8), -depth / 2
        shop.cushion(spans[one_of(random, [0, -1])], (leg_height / 2, seat_top), chaise_z, radius)

    for _ in range(random.integers(1, 2 if is_single else 5) if chance(random, 0.4) else 0):
        size = random.uniform(0.3, 0.45)
        x = around(random.uniform(-1, 1) * max(inner - 0.2, 0), size)
        z = around(back_z - back_padding - random.uniform(0.14, 0.2), 0.13)
        shop.cushion(x, (seat_top, seat_top + size), z, 0.09, one_of(random, [THROW, *THINGS]), lean=0.4)


def bed(shop: Workshop, random: Generator) -> None:
    """Build a frame with a mattress and a headboard, and mostly with bedding on it."""
    width = one_of(random, [0.95, 1.45, 1.65, 1.85], p=[0.25, 0.25, 0.3, 0.2]) + random.uniform(0, 0.12)
    length, thickness = random.uniform([2, 0.03], [2.2, 0.08])
    leg_height = one_of(random, [0.01, random.uniform(0.08, 0.28)], p=[0.3, 0.7])
    frame_top = max(leg_height + random.uniform(0.08, 0.2), random.uniform(0.25, 0.42))
    top = frame_top + random.uniform(0.06, 0.22)
    inner = width / 2 - random.uniform(0.01, 0.08)
    head_z = length / 2 - thickness
    four_legs(shop, random, width, length, leg_height, 0.06)
    shop.box(around(0, width), (leg_height, frame_top), around(0, length))
    shop.cushion((-inner, inner), (frame_top - 0.03, top), (-head_z, head_z), 0.05)

    head_top = top + random.uniform(0.15, 0.7)
    style = one_of(random, ["slab", "framed", "padded", "none"], p=[0.45, 0.33, 0.15, 0.07])
    ends = [(1, head_top), (-1, top + random.uniform(0, 0.3))][: 1 + chance(random, 0.3)]
    for sign, board_top in ends:
        z = sign * (length + thickness) / 2
        if style == "slab":
            shop.box(around(0, width + 0.01), (0, board_top), around(z, thickness))
        elif style == "framed":
            add_back(shop, random, width, (leg_height, board_top), z, thickness)
        elif style == "padded":
            shop.cushion(
                around(0, width + 0.04), (leg_height, board_top), around(z, 0.12), 0.04, one_of(random, [SOFT, FRAME])
            )

    if chance(random, 0.8):
        overhang = random.uniform(0.02, 0.14)
        duvet_x = around(0, 2 * (inner + overhang))
        duvet_y = top - random.uniform(0.05, 0.28), top + random.uniform(0.03, 0.09)
        shop.cushion(duvet_x, duvet_y, (-head_z - 0.01, head_z - random.uniform(0.3, 0.7)), 0.1, LINEN)
        if chance(random, 0.4):
            throw_z = around(random.uniform(-0.7, 0), random.uniform(0.3, 0.7))
            shop.cushion(around(0, 2 * (inner + overhang) + 0.03), (top - 0.2, duvet_y[1] + 0.02), throw_z, 0.09, THROW)
    for x in ([0] if width < 1.3 else [-width / 4, width / 4]) if chance(random, 0.85) else []:
        shop.cushion(around(x, 0.62), (top, top + 0.15), (head_z - 0.45, head_z - 0.02), 0.12, LINEN)
        if chance(random, 0.5):
            shop.cushion(around(x, 0.52), (top, top + 0.4), around(head_z - 0.3, 0.14), 0.1, THROW, lean=0.5)
