"""Random furniture, with one function for each class. Sizes are in metres, from a floor at y = 0, and fronts face -z.

The order of the random draws decides what a seed generates, so changing it changes the generated data sets.
"""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.parts import FRAME, PANEL, SOFT, Assembly, Span, around
from oneview.datamodules.generated import one_of

_SOLID, _SLATS, _RAILS, _OPENING = range(4)  # styles of back


def add_legs(piece: Assembly, random: Generator, width: float, depth: float, height: float, thickness: float) -> None:
    """Add four legs, square or round, perhaps tapered, splayed or joined by stretchers."""
    sides = one_of(random, [4, 8])
    taper = one_of(random, [1, random.uniform(0.6, 0.9)])
    splay = one_of(random, [0, 0, random.uniform(0.03, 0.12) * height])
    radius = thickness * 0.65
    x = (width - thickness) / 2 - splay
    z = (depth - thickness) / 2 - splay
    for sign_x, sign_z in product((-1, 1), repeat=2):
        foot = (sign_x * (x + splay), sign_z * (z + splay))
        top = (sign_x * x, sign_z * z)
        piece.post(foot, top, (0, height), (radius * taper, radius), sides)

    if height > 0.3 and splay == 0 and random.random() < 0.4:
        stretcher_y = around(random.uniform(0.2, 0.45) * height, thickness * 0.7)
        for sign in (-1, 1):
            piece.box(around(sign * x, thickness * 0.6), stretcher_y, (-z, z))
        if random.random() < 0.5:
            piece.box((-x, x), stretcher_y, around(0, thickness * 0.6))


def add_back(
    piece: Assembly, random: Generator, width: float, y: Span, z: float, thickness: float, lean: float = 0
) -> None:
    """Add a back between two posts: solid, with upright slats, with cross rails, or with one opening."""
    style = int(random.integers(4))
    bottom, top = y
    inner_x = width / 2 - thickness
    for sign in (-1, 1):
        piece.box((sign * inner_x, sign * width / 2), y, around(z, thickness), FRAME, lean, bottom)

    panel_shares = {_SOLID: 1, _SLATS: 0.18, _RAILS: 0.15, _OPENING: random.uniform(0.3, 0.6)}
    panel_bottom = top - (top - bottom) * panel_shares[style]
    panel_z = around(z, thickness * 0.7)
    piece.box((-inner_x, inner_x), (panel_bottom, top), panel_z, PANEL, lean, bottom)

    if style == _SLATS:
        slat_count = random.integers(2, 4) + int(3 * width)
        for slat_x in np.linspace(-inner_x, inner_x, slat_count + 2)[1:-1]:
            piece.box(around(slat_x, thickness * 0.8), (bottom, panel_bottom), panel_z, FRAME, lean, bottom)
    elif style == _RAILS:
        rail_count = random.integers(1, 3)
        for rail_y in np.linspace(bottom, panel_bottom, rail_count + 2)[1:-1]:
            piece.box((-inner_x, inner_x), around(rail_y, thickness * 1.2), panel_z, FRAME, lean, bottom)


def add_fronts(piece: Assembly, x: Span, y: Span, z: float, columns: int, rows: int) -> None:
    """Add a grid of doors or drawers with handles, on the plane at `z`."""
    column_spans = pairwise(np.linspace(*x, columns + 1))
    row_spans = pairwise(np.linspace(*y, rows + 1))
    for (left, right), (bottom, top) in product(column_spans, row_spans):
        piece.box((left + 0.012, right - 0.012), (bottom + 0.012, top - 0.012), (z - 0.015, z), PANEL)
        handle_x = around((left + right) / 2, 0.08)
        handle_y = around((bottom + top) / 2, 0.03)
        piece.box(handle_x, handle_y, (z - 0.04, z - 0.015), SOFT)


def chair(piece: Assembly, random: Generator) -> None:
    """Build a chair with a leaning back, and sometimes arms."""
    width = random.uniform(0.4, 0.6)
    depth = random.uniform(0.4, 0.55)
    leg_height = random.uniform(0.38, 0.55)
    thickness = random.uniform(0.035, 0.06)
    seat_top = leg_height + random.uniform(0.03, 0.1)
    add_legs(piece, random, width, depth, leg_height, thickness)
    piece.box(around(0, width), (leg_height, seat_top), around(0, depth), one_of(random, [PANEL, SOFT]))

    back_top = seat_top + random.uniform(0.3, 0.58)
    lean = random.uniform(0, 0.25)
    add_back(piece, random, width, (seat_top, back_top), (depth - thickness) / 2, thickness, lean)

    if random.random() < 0.35:
        arm_height = seat_top + random.uniform(0.16, 0.24)
        arm_z = (-depth / 2, depth / 2 + lean * (arm_height - seat_top))
        for sign in (-1, 1):
            arm_x = around(sign * (width - thickness) / 2, thickness)
            piece.box(arm_x, (arm_height, arm_height + thickness), arm_z)
            piece.box(arm_x, (seat_top, arm_height), (-depth / 2, thickness - depth / 2))


def table(piece: Assembly, random: Generator) -> None:
    """Build a round table on a pedestal or legs, or an oblong one that may have a shelf."""
    width = random.uniform(0.6, 1.7)
    depth = random.uniform(0.55, 0.95)
    height = random.uniform(0.38, 0.8)
    top_y = (height, height + random.uniform(0.03, 0.08))
    leg_thickness = random.uniform(0.05, 0.1)

    is_round = random.random() < 0.3
    if is_round:
        centre = (0, 0)
        piece.post(centre, centre, top_y, (depth * 0.6, depth * 0.6), 20, PANEL)
        has_pedestal = random.random() < 0.6
        if has_pedestal:
            piece.post(centre, centre, (0.05, height), (leg_thickness, leg_thickness * 0.8), 10)
            piece.post(centre, centre, (0, 0.05), (depth * 0.35, depth * 0.3), 16)
        else:
            add_legs(piece, random, depth * 0.8, depth * 0.8, height, leg_thickness)
        return

    piece.box(around(0, width), top_y, around(0, depth), PANEL)
    inset = random.uniform(0, 0.14)
    add_legs(piece, random, width - inset, depth - inset, height, leg_thickness)
    if random.random() < 0.3:
        shelf_x = around(0, width - inset - leg_thickness)
        shelf_z = around(0, depth - inset - leg_thickness)
        piece.box(shelf_x, around(0.35 * height, 0.03), shelf_z, PANEL)


def desk(piece: Assembly, random: Generator) -> None:
    """Build a desk with drawers at one end or both, and sometimes a panel across the back."""
    width = random.uniform(1, 1.7)
    depth = random.uniform(0.5, 0.8)
    height = random.uniform(0.68, 0.78)
    top_thickness = random.uniform(0.03, 0.06)
    piece.box(around(0, width), (height, height + top_thickness), around(0, depth), PANEL)

    drawer_sign = one_of(random, [-1, 1])
    both_ends_have_drawers = random.random() < 0.35
    front_z = 0.04 - depth / 2
    for sign in (drawer_sign, -drawer_sign):
        has_drawers = sign == drawer_sign or both_ends_have_drawers
        support_width = random.uniform(0.3, 0.42) if has_drawers else 0.04
        left, right = sorted([sign * width / 2, sign * (width / 2 - support_width)])
        piece.box((left, right), (0, height), (front_z, depth / 2))
        if has_drawers:
            add_fronts(piece, (left, right), (0.03, height), front_z, columns=1, rows=int(random.integers(2, 5)))

    if random.random() < 0.5:
        panel_bottom = random.uniform(0.2, 0.5)
        piece.box(around(0, width - 0.08), (panel_bottom, height), (depth / 2 - 0.06, depth / 2 - 0.03))


def bookcase(piece: Assembly, random: Generator) -> None:
    """Build a bookcase, which may have dividers and a back."""
    width = random.uniform(0.5, 1.5)
    depth = random.uniform(0.25, 0.45)
    height = random.uniform(0.75, 2)
    thickness = random.uniform(0.025, 0.055)

    divider_count = random.integers(0, 1 + int(width / 0.5))
    for x in np.linspace(thickness - width, width - thickness, 2 + divider_count) / 2:
        piece.box(around(x, thickness), (0, height), around(0, depth))

    # The shelves are a little smaller than the uprights, so that no two faces lie in one plane and flicker.
    shelf_x = around(0, width - 2 * thickness)
    shelf_count = 1 + round(height / random.uniform(0.3, 0.45))
    for y in np.linspace(thickness / 2 + 0.001, height - thickness / 2 - 0.001, shelf_count):
        piece.box(shelf_x, around(y, thickness), around(0, depth - 0.004))

    if random.random() < 0.55:
        piece.box(shelf_x, (0, height), (depth / 2, depth / 2 + 0.01), PANEL)


def wardrobe(piece: Assembly, random: Generator) -> None:
    """Build a wardrobe with doors, and perhaps legs, drawers and a cornice."""
    width = random.uniform(0.6, 1.8)
    depth = random.uniform(0.42, 0.68)
    height = random.uniform(1.3, 2.2)
    leg_height = one_of(random, [0, random.uniform(0.08, 0.22)])
    if leg_height > 0:
        add_legs(piece, random, width, depth, leg_height, 0.07)
    piece.box(around(0, width), (leg_height, height), around(0, depth))

    door_count = max(round(width / 0.5), 1)
    drawer_count = int(random.integers(3))
    front_x = around(0, width - 0.04)
    drawers_bottom = leg_height + 0.03
    drawers_top = drawers_bottom + 0.2 * drawer_count
    add_fronts(piece, front_x, (drawers_top, height - 0.03), -depth / 2, columns=door_count, rows=1)
    add_fronts(piece, front_x, (drawers_bottom, drawers_top), -depth / 2, columns=1, rows=drawer_count)

    if random.random() < 0.35:
        piece.box(around(0, width + 0.08), (height, height + 0.05), around(0, depth + 0.08))


def sofa(piece: Assembly, random: Generator) -> None:
    """Build a sofa with arms and cushions. A wide one may have a chaise at one end."""
    width = random.uniform(1.3, 2.4)
    depth = random.uniform(0.75, 1)
    seat_height = random.uniform(0.26, 0.34)
    back_thickness = random.uniform(0.14, 0.26)
    arm_width = random.uniform(0.1, 0.26)
    leg_height = random.uniform(0.03, 0.18)
    height = random.uniform(0.7, 1)
    inner_x = width / 2 - arm_width
    back_z = depth / 2 - back_thickness

    add_legs(piece, random, width - 0.05, depth - 0.05, leg_height, 0.07)
    piece.box((-inner_x, inner_x), (leg_height, seat_height), around(0, depth), PANEL)
    lean = random.uniform(0, 0.2)
    piece.box((-inner_x, inner_x), (seat_height, height), (back_z, depth / 2), SOFT, lean, seat_height)
    arm_height = random.uniform(0.5, min(height, 0.75))
    for sign in (-1, 1):
        piece.box((sign * inner_x, sign * width / 2), (leg_height, arm_height), around(0, depth), SOFT)

    cushion_count = max(round(inner_x / 0.33), 2)
    cushion_spans = list(pairwise(np.linspace(-inner_x, inner_x, cushion_count + 1)))
    cushion_top = seat_height + 0.13
    for left, right in cushion_spans:
        piece.box((left + 0.012, right - 0.012), (seat_height, cushion_top), (-depth / 2, back_z), SOFT)
    if cushion_count > 2 and random.random() < 0.35:
        chaise_x = cushion_spans[one_of(random, [0, -1])]
        piece.box(chaise_x, (0, cushion_top), (-depth / 2 - 0.6, -depth / 2), SOFT)


def bed(piece: Assembly, random: Generator) -> None:
    """Build a bed with a mattress and a headboard, and perhaps a footboard and pillows."""
    width = random.uniform(0.9, 1.9)
    length = random.uniform(1.9, 2.15)
    leg_height = random.uniform(0.05, 0.3)
    thickness = random.uniform(0.06, 0.1)
    frame_top = leg_height + random.uniform(0.1, 0.22)
    mattress_top = frame_top + random.uniform(0.1, 0.22)
    add_legs(piece, random, width, length, leg_height, thickness)
    piece.box(around(0, width), (leg_height, frame_top), around(0, length))
    piece.box(around(0, width - 0.08), (frame_top, mattress_top), around(0, length - 2 * thickness), SOFT)

    headboard_top = mattress_top + random.uniform(0.25, 0.7)
    add_back(piece, random, width, (frame_top, headboard_top), (length - thickness) / 2, thickness)
    if random.random() < 0.4:
        footboard_top = mattress_top + random.uniform(0.05, 0.3)
        add_back(piece, random, width, (frame_top, footboard_top), (thickness - length) / 2, thickness)

    if random.random() < 0.6:
        pillow_centres = [0] if width < 1.3 else [-width / 4, width / 4]
        pillow_z = (length / 2 - 0.52, length / 2 - 0.15)
        for x in pillow_centres:
            piece.box(around(x, 0.52), (mattress_top, mattress_top + 0.1), pillow_z, PANEL)


DESIGNS: dict[str, Callable[[Assembly, Generator], None]] = {
    design.__name__: design for design in (bed, bookcase, chair, desk, sofa, table, wardrobe)
}
