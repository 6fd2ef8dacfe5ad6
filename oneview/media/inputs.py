"""Expands the files and folders that a user asks predictions for, and names the folder of each one's results."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from oneview.errors import InputError
from oneview.folders import list_files, report_unused, with_suffixes
from oneview.media.images import IMAGE_SUFFIXES
from oneview.media.video import VIDEO_SUFFIXES

_RESERVED_NAMES = ("summary.png", "motion.png", "study.html", "index.html")  # of the files beside those folders
_LONGEST_NAME = 60  # of one that is made up, which keeps it within a file system's limit in any script


class Input(NamedTuple):
    path: Path
    name: str  # unique among the inputs, for its results' folder


def find_inputs(given: Sequence[Path]) -> list[Input]:
    """Return each photo and video once. It is named by its stem, or by more of its path if others share that stem."""
    paths = dict[str, Path]()
    for argument in (path.expanduser() for path in given):
        for path in _expand(argument):
            paths.setdefault(os.path.abspath(path), path)  # noqa: PTH100

    uses_of_stem = Counter([*_RESERVED_NAMES, *(path.stem.casefold() for path in paths.values())])
    taken = set(uses_of_stem)
    common_folder = os.path.commonpath([Path(absolute).parent for absolute in paths])
    inputs = []
    for absolute, path in paths.items():
        name = path.stem
        if uses_of_stem[name.casefold()] > 1:
            name = _unused_name(Path(absolute).relative_to(common_folder), taken)
            taken.add(name.casefold())
        inputs.append(Input(path, name))
    return inputs


def _expand(argument: Path) -> list[Path]:
    if argument.is_file():
        return [argument]
    files = list_files(argument)
    paths = with_suffixes(files, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    report_unused(argument, files, paths)
    if not paths:
        raise InputError(f"{argument} is not a photo, a video, or a folder with any. Check the path.")
    return paths


def _unused_name(relative: Path, taken: set[str]) -> str:
    """Spell `a/cat.png` as `a_cat_png`, with a number after it if that is taken too."""
    spelt = "_".join([*relative.parent.parts, relative.stem, relative.suffix[1:]])[-_LONGEST_NAME:].lstrip(".")
    names = (spelt if number == 1 else f"{spelt}_{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)
