"""Framing a photo."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oneview.errors import InputError

_DETECTION_SIDE = 480


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int


def check_crop(crop: Any, name: str) -> None:
    numbers = [crop] if isinstance(crop, int) else crop
    whole = isinstance(numbers, list | tuple) and all(type(number) is int for number in numbers)
    if crop is not None and not (whole and len(numbers) in (1, 4) and min(numbers[-2:]) > 0):
        raise InputError(
            f"{name} must be a centred square's side, or [top, left, height, width], in pixels; got {crop}"
        )


def parse_crop(text: str) -> list[int]:
    """From the command line: "170" or "8,14,100,100"."""
    crop: list[Any] = [int(part) if part.strip().isdecimal() else part for part in text.strip("[]").split(",")]
    check_crop(crop, "--crop")
    return crop


def crop_box(crop: Any, size: tuple[int, int], path: Path | str = "the image") -> Box:
    """The box that `data.crop` names in a (width, height) image. Null is the largest centred square."""
    check_crop(crop, "crop")
    width, height = size
    numbers = [min(size)] if crop is None else [crop] if isinstance(crop, int) else crop
    box = (
        Box(*numbers) if len(numbers) == 4 else Box((height - numbers[0]) // 2, (width - numbers[0]) // 2, *numbers * 2)
    )
    if min(box[:2]) < 0 or box.top + box.height > height or box.left + box.width > width:
        raise InputError(
            f"the crop {crop} does not fit {path}, which is {width} x {height}; data.crop=null or --whole takes it all"
        )
    return box


def cut_out(image: Image.Image, box: Box, size: int) -> Image.Image:
    """The box, resized to size x size. Where it leaves the image, the edge pixels repeat."""
    rows = np.arange(box.top, box.top + box.height).clip(0, image.height - 1)
    columns = np.arange(box.left, box.left + box.width).clip(0, image.width - 1)
    inside = image.crop((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
    if inside.size != (box.width, box.height):
        inside = Image.fromarray(np.asarray(inside)[rows - rows[0]][:, columns - columns[0]])
    return inside.resize((size, size), Image.Resampling.BILINEAR)


def framed(image: Image.Image, crop: Any, size: int, path: Path | str = "the image") -> Image.Image:
    """The part that `data.crop` names, or a `Box`, at size x size."""
    return cut_out(image, crop if isinstance(crop, Box) else crop_box(crop, image.size, path), size)


def face_box(image: Image.Image) -> Box | None:
    """The largest frontal face, from brow to chin like the authors' CelebA crops. None if there is none."""
    from skimage import data, feature  # slow to import, and needed only here

    small = image.copy()
    small.thumbnail((_DETECTION_SIDE, _DETECTION_SIDE))
    faces = feature.Cascade(data.lbp_frontal_face_cascade_filename()).detect_multi_scale(
        np.asarray(small), scale_factor=1.1, step_ratio=1, min_size=(32, 32), max_size=(min(small.size),) * 2
    )
    if not faces:
        return None
    face, scale = max(faces, key=lambda face: face["width"]), image.width / small.width
    side = round(face["width"] * scale)
    return Box(round((face["r"] + 0.08 * face["height"]) * scale), round(face["c"] * scale), side, side)
