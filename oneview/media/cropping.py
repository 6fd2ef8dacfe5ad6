"""Framing a photo. Sizes are (width, height), as in Pillow."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from oneview.errors import InputError

_DETECTION_SIDE = 480
_LEAST_FACE = 32  # pixels, at that side
_DETECTION_MARGIN = 0.15  # of a picture, added around it: the detector finds no face that fills its frame
_PORTRAIT_SHARE = 0.75  # a picture whose face takes this much of its shorter side is cropped already
_BELOW_HAIRLINE = 0.08  # of a detected face's height
_LEAST_CROP_SHARE = 1 / 3  # of a picture's shorter side


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def fits(self, size: Sequence[int]) -> bool:
        width, height = size
        return min(self.top, self.left) >= 0 and self.top + self.height <= height and self.left + self.width <= width


def check_crop(crop: Any, name: str) -> None:
    if crop is None:
        return
    numbers = [crop] if isinstance(crop, int) else crop
    are_integers = isinstance(numbers, list | tuple) and all(type(number) is int for number in numbers)
    if not (are_integers and len(numbers) in (1, 4) and min(numbers[-2:]) > 0):
        raise InputError(
            f"{name} must be a centred square's side, or [top, left, height, width], in pixels; got {crop}"
        )


def parse_crop(text: str) -> list[int]:
    """Read a crop from the command line, such as "170" or "8,14,100,100"."""
    crop: list[Any] = [int(word) if word.strip().isdecimal() else word for word in text.strip("[]").split(",")]
    check_crop(crop, "--crop")
    return crop


def _as_box(crop: Any, size: Sequence[int]) -> Box:
    width, height = size
    if crop is None:
        crop = min(size)
    numbers = [crop] if isinstance(crop, int) else crop
    if len(numbers) == 4:
        return Box(*numbers)
    side = numbers[0]
    return Box((height - side) // 2, (width - side) // 2, side, side)


def crop_box(crop: Any, size: tuple[int, int], path: Path | str = "the image") -> Box:
    """Return the box that `data.crop` names in an image. Null is the largest centred square."""
    check_crop(crop, "crop")
    box = _as_box(crop, size)
    if not box.fits(size):
        raise InputError(
            f"the crop {crop} does not fit {path}, which is {size[0]} x {size[1]}; "
            "data.crop=null or --whole takes it all"
        )
    return box


def fitted_crop(crop: Any, source_size: Sequence[int] | None, size: tuple[int, int]) -> Any:
    """Adapt a crop that is meant for pictures of `source_size` to one of `size`. Return None if it does not apply.

    It is scaled to a picture of the same proportions. If `source_size` is unknown, it applies to a picture of which it
    takes a fair share.
    """
    if crop is None:
        return None
    box = _as_box(crop, source_size or size)
    if source_size is None:
        is_fair_share = min(box.height, box.width) >= _LEAST_CROP_SHARE * min(size)
        return crop if box.fits(size) and is_fair_share else None
    scale_x = size[0] / source_size[0]
    scale_y = size[1] / source_size[1]
    if not math.isclose(scale_x, scale_y, rel_tol=0.01):
        return None
    top, height = int(box.top * scale_y), max(int(box.height * scale_y), 1)
    left, width = int(box.left * scale_x), max(int(box.width * scale_x), 1)
    return [top, left, height, width]


def cut_out(image: Image.Image, box: Box, size: int) -> Image.Image:
    """Return the box, resized to size x size. Where it leaves the image, the edge pixels repeat."""
    rows = np.arange(box.top, box.top + box.height).clip(0, image.height - 1)
    columns = np.arange(box.left, box.left + box.width).clip(0, image.width - 1)
    inside = image.crop((int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1))
    if inside.size != (box.width, box.height):
        inside = Image.fromarray(np.asarray(inside)[rows - rows[0]][:, columns - columns[0]])
    return inside.resize((size, size), Image.Resampling.BILINEAR)


def face_box(image: Image.Image) -> Box | None:
    """Return the largest frontal face, from brow to chin like the authors' CelebA crops, or None if there is none.

    A portrait that is cropped already is not zoomed further.
    """
    side = min(max(*image.size, _DETECTION_SIDE // 4), _DETECTION_SIDE)
    if min(image.size) * side < _LEAST_FACE * max(image.size):  # too thin to hold one
        return None
    small = ImageOps.contain(image.convert("L"), (side, side))
    margin = round(_DETECTION_MARGIN * min(small.size))
    padded = np.pad(np.asarray(small), margin, mode="edge")
    faces = _face_detector().detect_multi_scale(
        padded, scale_factor=1.1, step_ratio=1, min_size=(_LEAST_FACE,) * 2, max_size=(min(padded.shape),) * 2
    )
    if not faces:
        return None
    face = max(faces, key=lambda face: face["width"])
    scale = image.width / small.width
    top = round((face["r"] - margin + _BELOW_HAIRLINE * face["height"]) * scale)
    left = round((face["c"] - margin) * scale)
    width = round(face["width"] * scale)

    whole = min(image.size)
    if width < _PORTRAIT_SHARE * whole:
        return Box(top, left, width, width)
    top = min(max(top + (width - whole) // 2, 0), image.height - whole)
    left = min(max(left + (width - whole) // 2, 0), image.width - whole)
    return Box(top, left, whole, whole)


@cache
def _face_detector() -> Any:
    from skimage import data, feature  # slow to import, and needed only here

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())
