"""The `data.*` keys that photos and videos share, and their messages."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oneview.datamodules.base import DataConfig
from oneview.datamodules.splits import SplitRule
from oneview.errors import InputError
from oneview.media.cropping import Box, check_crop, crop_box, fitted_crop
from oneview.published import download_hint


@dataclass
class FramedDataConfig(DataConfig):
    # auto follows folders named after the parts, and otherwise divides 8:1:1. drawn ignores such names.
    # all trains and scores on everything.
    split: SplitRule = "auto"
    # A centred square's side, or [top, left, height, width], in the files' pixels. Null is the largest centred square.
    crop: int | list[int] | None = None
    # The [width, height] that `crop` is meant for. The data fills it in, if all its pictures have one size.
    source_size: list[int] | None = None

    def check(self) -> None:
        check_crop(self.crop, "data.crop")
        if self.source_size is not None and (len(self.source_size) != 2 or min(self.source_size) < 1):
            raise InputError(f"data.source_size must be [width, height], got {self.source_size}")

    def record_source_sizes(self, sizes: Collection[tuple[int, ...]]) -> None:
        """Note the (width, height) of the pictures that were cropped, or refuse them if the crop is for others."""
        if self.crop is None:
            return
        if self.source_size is None and len(sizes) == 1:
            self.source_size = list(min(sizes))
        others = [size for size in sizes if self.source_size not in (None, list(size))]
        if others:
            raise InputError(
                f"data.crop={self.crop} is for pictures of {self.source_size}, and {self.root} has some of "
                f"{list(others[0])}. Set data.crop=null for their largest centred square, or give them a crop."
            )

    def box_for(self, size: tuple[int, int], crop: Any = "own", name: Path | str = "the image") -> Box:
        """Return where to crop a new picture of (width, height). `crop` is as `data.crop`, or a `Box`, or the run's."""
        if isinstance(crop, Box):
            return crop
        if crop == "own":
            crop = fitted_crop(self.crop, self.source_size, size)
        return crop_box(crop, size, name)


def explain_missing(root: Path, split: str, kind: str, present: Collection[str]) -> str:
    """Say why a folder of `kind`, whose `present` splits have samples, gives none for `split`."""
    if not present:
        advice = download_hint(root) or "Set data.root to a folder that has some."
        return f"{root} has no {kind} for the {split} part. {advice}"
    if split == "train":
        return f"{root} has no train {kind} that are not held out too. Add some, in a folder called train."
    return (
        f"{root} has too few different {kind} to hold any out. Add some, "
        "or set data.split=all to train and score on the same ones."
    )
