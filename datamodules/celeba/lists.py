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
_PICTURE_NAME = re.compile(r"\.(jpe?g|png)\b", re.IGNORECASE)
_KAGGLE_COLUMNS = ("image_id", "partition")


class Row(NamedTuple):
    file_name: str
    split: str
    box: Box | None


def read_list(path: Path, with_boxes: bool) -> Iterator[Row]:
    """Read lines of a file name and a split's number, and `with_boxes` also x, y, width and height."""
    lines = read_lines(path)
    first = next((number for number, line in enumerate(lines) if _PICTURE_NAME.search(line)), None)
    if first is None:
        raise InputError(f"{path} names no .jpg or .png file. Download it again.")
    columns = _named_columns(lines[:first])
    for line_number, line in enumerate(lines[first:], first + 1):
        fields = _FIELD.findall(line)
        if not fields or line.startswith("#"):
            continue
        try:
            yield _row([_cells(line)[column] for column in columns] if columns else fields, with_boxes)
        except ValueError, IndexError, OverflowError:
            wanted = "a file name, then 0, 1 or 2" + (", then x, y, width and height" if with_boxes else "")
            raise InputError(f"{path}, line {line_number}: expected {wanted}, got {line[:60]!r}. Correct it.") from None


def _named_columns(header: list[str]) -> list[int] | None:
    """Return where a table has Kaggle's two columns, as a spreadsheet or pandas may have added others."""
    for names in (_cells(line.lower()) for line in header):
        if all(name in names for name in _KAGGLE_COLUMNS):
            return [names.index(name) for name in _KAGGLE_COLUMNS]
    return None


def _cells(line: str) -> list[str]:
    return [cell.strip().strip("\"'") for cell in re.split(r"[,;|\t]", line)]


def _row(fields: list[str], with_boxes: bool) -> Row:
    file_name, split_number, *numbers = fields
    split = SPLITS[(0, 1, 2).index(float(split_number))]
    if not with_boxes and not numbers:
        return Row(file_name, split, None)
    left, top, width, height = (round(float(number)) for number in numbers)
    if not with_boxes or min(width, height) < 1:
        raise ValueError("the box is unexpected, or has no area")
    return Row(file_name, split, Box(top, left, height, width))
