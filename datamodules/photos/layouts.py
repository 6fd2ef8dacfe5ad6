"""Finds a collection's files, and divides them into "train", "val" and "test"."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from oneview.datamodules.splits import PARTS, divide_folder
from oneview.errors import InputError
from oneview.files import find_files, read_lines
from oneview.media.cropping import Box
from oneview.media.images import IMAGE_SUFFIXES

# Where the authors' framing, from brow to chin, falls in CelebA's aligned 178 x 218 images. It is an estimate from
# the alignment's eye and mouth positions.
ALIGNED_CROP = (81, 35, 108, 108)


class Item(NamedTuple):
    image: Path
    crop: Any  # as `data.crop`; a `Box` may leave the image
    depth: Path | None = None
    keypoints: Path | None = None


Listing = dict[str, list[Item]]


def list_folder(root: Path, crop: Any) -> Listing:
    """Images at any depth. Without a `train` folder, they are divided 8:1:1 by a hash of their names."""
    parts = divide_folder(root, lambda folder: find_files(folder, IMAGE_SUFFIXES), "images")
    return {part: [_item(path, crop) for path in paths] for part, paths in parts.items()}


def list_synface(root: Path, crop: Any) -> Listing:
    """`<part>/image/`, with depth of the same name in `<part>/depth/`, but for "image" reading "depth"."""
    if not (root / "train/image").is_dir():
        raise InputError(
            f"{root} has no train/image folder. Get synface with the authors' script in github.com/elliottwu/unsup3d "
            "and set data.root to it, or try the experiment unsup3d_demo, which needs no dataset."
        )
    listing: Listing = {}
    for part in PARTS:
        paths = find_files(root / part / "image", IMAGE_SUFFIXES)
        names = [path.relative_to(root / part).as_posix().replace("image", "depth") for path in paths]
        listing[part] = [
            _item(p, crop)._replace(depth=root / part / name) for p, name in zip(paths, names, strict=True)
        ]
    return listing


def list_celeba(root: Path, crop: Any) -> Listing:
    """The authors' cropped folders, else the originals with their crop list, else the aligned archive."""
    for cropped in (root, root / "celeba_cropped"):
        if (cropped / "train").is_dir():
            return list_folder(cropped, crop)
    listing: Listing = {part: [] for part in PARTS}
    if (boxes := root / "celeba_crop_bbox.txt").is_file() and (folder := _innermost(root, "img_celeba")):
        for name, part, (left, top, width, height) in _rows(boxes, 4):
            listing[part].append(Item(folder / name, Box(top, left, height, width)))
        return listing
    lists = [*root.glob("list_eval_partition.*"), *root.glob("Eval/list_eval_partition.*")]
    if lists and (folder := _innermost(root, "img_align_celeba")):
        for name, part, _ in _rows(min(lists), 0):
            listing[part].append(Item(folder / name, crop or ALIGNED_CROP))
        return listing
    raise InputError(
        f"CelebA is not in {root}. From mmlab.ie.cuhk.edu.hk/projects/CelebA.html or Kaggle, unpack img_align_celeba "
        "there beside list_eval_partition.txt or .csv; or set data.root to your copy. unsup3d_demo needs no dataset."
    )


def _item(image: Path, crop: Any) -> Item:
    keypoints = image.with_suffix(".keypoints")
    return Item(image, crop, keypoints=keypoints if keypoints.is_file() else None)


def _innermost(root: Path, name: str) -> Path | None:
    """Kaggle's archive nests the folder in another of the same name."""
    return next((path for path in (root / name / name, root / name, root / "Img" / name) if path.is_dir()), None)


def _rows(path: Path, extra: int) -> Iterator[tuple[str, str, list[int]]]:
    """Lines of a file name, a part's number and `extra` more numbers."""
    for number, line in enumerate(read_lines(path), 1):
        fields = re.findall(r'[^\s,;"]+', line)
        if not fields or fields[0].lower() == "image_id":
            continue
        try:
            numbers = [round(float(field)) for field in fields[2:]]
            if fields[1] not in ("0", "1", "2") or len(numbers) != extra or min(numbers[2:], default=1) < 1:
                raise ValueError
        except (ValueError, IndexError, OverflowError):
            wanted = "a file name, then 0, 1 or 2" + ", then x, y, width and height" * bool(extra)
            raise InputError(f"{path}, line {number}: expected {wanted}, got {line[:60]!r}. Correct it.") from None
        yield fields[0], PARTS[int(fields[1])], numbers
