"""Draws pieces of furniture from all the designs, and photographs them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from oneview.datamodules.furniture.scene import Photo
from oneview.datamodules.interiors import chairs, upholstery, woodwork
from oneview.datamodules.interiors.parts import Piece, Workshop, chance
from oneview.datamodules.interiors.photograph import photograph
from oneview.datamodules.interiors.staging import beside, chairs_around, place, table_before
from oneview.datamodules.splits import SPLITS

Design = Callable[[Workshop, Generator], None]

# Each design's class, and how many of every 40 pieces it makes. Chairs and tables vary most, so they get most.
_DESIGNS: list[tuple[str, Design, int]] = [
    ("chair", chairs.dining_chair, 4),
    ("chair", chairs.moulded_chair, 1),
    ("chair", chairs.tubular_chair, 2),
    ("chair", chairs.swivel_chair, 3),
    ("chair", chairs.stool, 1),
    ("chair", upholstery.armchair, 3),
    ("sofa", upholstery.sofa, 5),
    ("bed", upholstery.bed, 5),
    ("table", woodwork.table, 6),
    ("table", woodwork.round_table, 1),
    ("table", woodwork.bedside_table, 2),
    ("desk", woodwork.desk, 3),
    ("bookcase", woodwork.bookcase, 2),
    ("wardrobe", woodwork.wardrobe, 2),
]
_IN_TURN = [(category, design) for category, design, count in _DESIGNS for _ in range(count)]
_STEP = 17  # through that list. It shares no factor with 40, so a few numbers in a row already give several classes
_SEATS_AT_TABLES = chairs.dining_chair, chairs.moulded_chair, chairs.tubular_chair, chairs.swivel_chair
_HIGH_TABLES = woodwork.table, woodwork.desk
_CANDIDATES = 30  # pieces among which a table looks for a chair, or a chair for a table


def category_of(number: int) -> str:
    return _design_of(number)[0]


def _design_of(number: int) -> tuple[str, Design]:
    return _IN_TURN[number * _STEP % len(_IN_TURN)]


class Catalogue:
    """The `count` numbered pieces of one split. A photo shows pieces of its own split only."""

    def __init__(self, seed: int, split: str, count: int) -> None:
        self.seeds = [seed, SPLITS.index(split)]
        self.count = count
        self._pieces: dict[int, Piece] = {}

    def piece(self, number: int) -> Piece:
        if number not in self._pieces:
            category, design = _design_of(number)
            shop = Workshop()
            design(shop, np.random.default_rng([*self.seeds, number]))
            self._pieces[number] = shop.piece(category)
        return self._pieces[number]

    def photograph(self, number: int, view: int, side: int, backdrops: Sequence[Path]) -> tuple[Photo, list[int]]:
        """Return a photo of one piece, perhaps among others, and the numbers of all that were arranged for it."""
        random = np.random.default_rng([*self.seeds, number, 1 + view])
        main = self.piece(number)
        candidates = random.integers(self.count, size=_CANDIDATES).tolist()
        seats = [other for other in candidates if _design_of(other)[1] in _SEATS_AT_TABLES]
        tables = (other for other in candidates if _design_of(other)[1] in _HIGH_TABLES and self._is_high(other))
        companion = number if chance(random, 0.4) else candidates[0]
        others = []
        usual_azimuth = 0
        if main.category in ("table", "desk") and self._is_high(number) and seats and chance(random, 0.45):
            companion = seats[0]
            others = chairs_around(main, self.piece(companion), random)
        elif _design_of(number)[1] in _SEATS_AT_TABLES and chance(random, 0.4):
            companion = next(tables, companion)
            others = [table_before(self.piece(companion), random)]
            usual_azimuth = 180  # as the table hides its front
        elif chance(random, 0.3):
            others = [beside(main, self.piece(companion), random)]
        photo = photograph([place(main), *others], side, random, backdrops, usual_azimuth)
        return photo, [number] + [companion] * len(others)

    def _is_high(self, number: int) -> bool:
        """Say whether a chair fits under a table."""
        return bool(self.piece(number).mesh.vertices[:, 1].max() > 0.7)
