"""What stands behind a scene, and what a camera and a web page do to its picture."""

import io
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors.finishes import any_color
from oneview.datamodules.interiors.parts import chance
from oneview.datamodules.inventory import hash_files, hash_values
from oneview.datamodules.parallel import parallel_map
from oneview.errors import InputError
from oneview.folders import list_files, with_suffixes
from oneview.media.images import IMAGE_SUFFIXES, read_image


class Backdrops(NamedTuple):
    photos: list[Path]
    digest: str | None  # changes with any of them


def find_backdrops(folder: Path | None) -> Backdrops:
    """List a folder's photos, and read each once so that a broken one is named before anything is drawn."""
    if folder is None:
        return Backdrops([], None)
    folder = folder.expanduser()
    photos = with_suffixes(list_files(folder), IMAGE_SUFFIXES) if folder.is_dir() else []
    if not photos:
        raise InputError(f"backdrops={folder} is not a folder of photos. Check the path.")
    hashes = parallel_map(_checked_hash, photos, "Reading backdrops")
    return Backdrops(photos, f"{hash_values(hashes):x}")


def _checked_hash(photo: Path) -> int:
    read_image(photo)
    return hash_files(photo)


def _ink(random: Generator) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in any_color(random))


def catalogue_backdrop(side: int, random: Generator) -> Image.Image:
    """Draw plain white, or a studio's soft gradient."""
    if chance(random, 0.55):
        return Image.new("RGB", (side, side), "white")
    corners = random.uniform(130, 245) + random.normal(0, 10, (2, 2, 1)) + random.normal(0, 6, 3)
    return Image.fromarray(corners.clip(0, 255).astype(np.uint8)).resize((side, side), Image.Resampling.BILINEAR)


def busy_backdrop(side: int, photos: Sequence[Path], random: Generator) -> Image.Image:
    """Cut a square from one of the `photos`. Without any, pile up blocks and discs of all sizes."""
    if photos:
        photo = read_image(photos[int(random.integers(len(photos)))])
        size = min(photo.size) * random.uniform(0.5, 1)
        left, top = random.uniform(0, np.subtract(photo.size, size))
        return photo.resize((side, side), box=(left, top, left + size, top + size), reducing_gap=2)
    picture = Image.new("RGB", (side, side), _ink(random))
    pen = ImageDraw.Draw(picture)
    for size in np.geomspace(0.6, 0.04, random.integers(5, 60)) * side:
        centre = random.uniform(0, side, 2)
        half = size * random.uniform(0.05, 0.7, 2)
        draw = pen.rectangle if chance(random, 0.7) else pen.ellipse
        draw([*(centre - half), *(centre + half)], _ink(random))
    return picture.filter(ImageFilter.GaussianBlur(random.uniform(0, side / 100)))


def weathered(picture: Image.Image, random: Generator) -> Image.Image:
    """Sometimes add captions, blur and sensor noise, and always compress."""
    side = picture.width
    pen = ImageDraw.Draw(picture)
    for _ in range(random.integers(1, 4) if chance(random, 0.15) else 0):
        word = "".join(random.choice(list(string.ascii_letters), random.integers(3, 12)))
        place = random.uniform(0, 0.7) * side, one_of(random, [0.02, 0.1, 0.8, 0.88]) * side
        pen.text(place, word, _ink(random), ImageFont.load_default(side * random.uniform(0.04, 0.1)))
    if chance(random, 0.4):
        picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, side / 250)))
    if chance(random, 0.3):
        noise = random.standard_normal((side, side, 1), np.float32) * random.uniform(0, 5)
        picture = Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))
    compressed = io.BytesIO()
    picture.save(compressed, "JPEG", quality=int(random.integers(50, 98)))
    return Image.open(compressed)
