"""Expands the files and folders that a user asks predictions for."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from oneview.errors import InputError
from oneview.files import find_files
from oneview.media.images import IMAGE_SUFFIXES
from oneview.media.video import VIDEO_SUFFIXES


class Input(NamedTuple):
    path: Path
    name: str  # unique among the inputs, for its results' folder


def find_inputs(given: Sequence[Path]) -> list[Input]:
    inputs, taken = [], {"summary.png", "motion.png", "study.html", "index.html"}
    for argument in (path.expanduser() for path in given):
        paths = [argument] if argument.is_file() else find_files(argument, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        if not paths:
            raise InputError(f"{argument} is not a photo, a video, or a folder with any. Check the path.")
        for path in paths:
            names = (path.stem if number == 1 else f"{path.stem}_{number}" for number in count(1))
            inputs.append(Input(path, next(name for name in names if name.lower() not in taken)))
            taken.add(inputs[-1].name.lower())
    return inputs
