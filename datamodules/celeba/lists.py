"""Parses CelebA's list of splits, and the list of crops by Unsup3D's authors."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from oneview.datamodules.splits import SPLITS
from oneview.errors import InputError
from oneview.files import read_lines
from oneview.media.cropping import Box

_FIELD = re.compile(r"""[^\s,;|"']+""")
_SPLIT_NUMBERS = {spelling: split for n, split in enumerate(SPLITS) for spelling in (f"{n}", f"{n}.0")}


class Row(NamedTuple):
    file_name: str
    split: str
    box: Box | None


def read_list(path: Path, with_boxes: bool) -> Iterator[Row]:
    """Read lines of a file name and a split's number, and `with_boxes` also x, y, width and height."""
    in_header = True
    for line_number, line in enumerate(read_lines(path), 1):
        fields = _FIELD.findall(line)
        in_header = in_header and not re.search(r"\.(jpe?g|png)\b", line, re.IGNORECASE)
        if in_header or not fields or line.startswith("#"):
            continue
        try:
            yield _row(fields, with_boxes)
        except (ValueError, KeyError, OverflowError):
            wanted = "a file name, then 0, 1 or 2" + (", then x, y, width and height" if with_boxes else "")
            raise InputError(f"{path}, line {line_number}: expected {wanted}, got {line[:60]!r}. Correct it.") from None
    if in_header:
        raise InputError(f"{path} names no .jpg or .png file. Download it again.")


def _row(fields: list[str], with_boxes: bool) -> Row:
    if not with_boxes:
        file_name, split_number = fields
        return Row(file_name, _SPLIT_NUMBERS[split_number], None)
    file_name, split_number, *numbers = fields
    left, top, width, height = (round(float(number)) for number in numbers)
    if min(width, height) < 1:
        raise ValueError("the box has no area")
    return Row(file_name, _SPLIT_NUMBERS[split_number], Box(top, left, height, width))
