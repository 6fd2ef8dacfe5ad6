"""Finds a collection's photos, and sorts them into the sources that `splits.py` describes."""

from pathlib import Path
from typing import NamedTuple

from oneview.datamodules.splits import (
    FORMAT_1_IMAGES,
    POOL,
    SplitRule,
    format_1_splits,
    list_collection,
    sort_into_sources,
)
from oneview.errors import InputError
from oneview.folders import report_unused, with_suffixes
from oneview.media.cropping import Box
from oneview.media.images import IMAGE_SUFFIXES


class Photo(NamedTuple):
    image: Path
    box: Box | None = None  # in place of `data.crop`. It may leave the image
    depth: Path | None = None
    keypoints: Path | None = None


Sources = dict[str, list[Photo]]


def list_folder(root: Path, rule: SplitRule, split_version: int) -> Sources:
    """List the images at any depth."""
    files = list_collection(root)
    if split_version == 1 and rule == "auto":
        paths = format_1_splits(root, with_suffixes(files, FORMAT_1_IMAGES))
    else:
        paths = sort_into_sources(root, with_suffixes(files, IMAGE_SUFFIXES), rule, "data.split")
    return _as_photos(root, files, paths, with_depth=False)


def list_synface(root: Path, rule: SplitRule, split_version: int) -> Sources:
    """List `<part>/image/`, with depth in `<part>/depth/` under the same names, but for "image" reading "depth"."""
    files = list_collection(root)
    images = with_suffixes(files, FORMAT_1_IMAGES if split_version == 1 else IMAGE_SUFFIXES)
    images = [path for path in images if path.relative_to(root).parts[1:2] == ("image",)]
    if not images:
        raise InputError(
            f"{root} has no train/image or test/image folder. For photos without depth, set data.layout=folder. The "
            "experiment unsup3d_demo needs no dataset. To get the authors' faces, run: oneview data download synface"
        )
    paths = sort_into_sources(root, images, rule, "data.split")
    if rule == "auto" and POOL in paths:  # they may be views of one object, so a draw could leak
        paths = {"train": paths[POOL]}
    return _as_photos(root, files, paths, with_depth=True)


def _as_photos(root: Path, files: list[Path], paths: dict[str, list[Path]], with_depth: bool) -> Sources:
    """Join each image to the files that go with it, and count the files that go with none."""
    keypoints = {path.with_suffix(""): path for path in with_suffixes(files, {".keypoints"})}

    def as_photo(image: Path) -> Photo:
        depth = _depth_file(root, image) if with_depth else None
        return Photo(image, None, depth, keypoints.get(image.with_suffix("")) if keypoints else None)

    sources = {name: [as_photo(image) for image in images] for name, images in paths.items()}
    photos = [photo for source in sources.values() for photo in source]
    report_unused(root, files, (path for photo in photos for path in (photo.image, photo.depth, photo.keypoints)))
    return sources


def _depth_file(root: Path, image: Path) -> Path:
    split_folder, *rest = image.relative_to(root).parts
    return root / split_folder / "/".join(rest).replace("image", "depth")
