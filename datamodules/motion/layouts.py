"""Finds a folder's clips, and divides them into parts. No clip is in two."""

import re
from collections import defaultdict
from pathlib import Path

from oneview.datamodules.splits import PARTS, divide_folder
from oneview.errors import InputError
from oneview.files import find_files, read_lines
from oneview.media.images import IMAGE_SUFFIXES
from oneview.media.video import VIDEO_SUFFIXES

Clip = list[Path]  # one video, or frames in order


def second_frame(path: Path) -> Path | None:
    """The partner of a file that the authors' layout names as a first frame."""
    return path.with_stem(f"{path.stem[:-1]}2") if path.stem.endswith("_im1") else None


def list_clips(root: Path) -> tuple[dict[str, list[Clip]], bool]:
    """Each part's clips, and whether they are ready-made pairs."""
    if not root.is_dir():
        raise InputError(
            f"There is no folder {root}. Set data.root to a folder of videos, GIFs or folders of frames, "
            "or try the experiment dynamics_demo, which needs no dataset."
        )
    images = find_files(root, IMAGE_SUFFIXES)
    if not any(map(second_frame, images)):
        return _list_videos(root, images), False
    pairs = {path: [path, second] for path in images if (second := second_frame(path))}
    if (root / "train.txt").is_file():
        named = {path.relative_to(root).with_suffix("").as_posix()[:-4]: pair for path, pair in pairs.items()}
        return _listed_pairs(root, named), True
    if not ((root / "train").is_dir() and any((root / part).is_dir() for part in PARTS[1:])):
        raise InputError(
            f"The _im1 and _im2 files in {root} do not say which video they come from, so dividing them could leak. "
            "List their names in train.txt and test.txt, or move them into the folders train and test."
        )
    parts = divide_folder(root, lambda folder: [path for path in pairs if path.is_relative_to(folder)], "pairs")
    return {part: [pairs[path] for path in paths] for part, paths in parts.items()}, True


def _list_videos(root: Path, images: list[Path]) -> dict[str, list[Clip]]:
    clips = {path: [path] for path in find_files(root, VIDEO_SUFFIXES)}
    folders, with_videos = defaultdict[Path, Clip](list), {path.parent for path in clips}
    for path in images:
        if path.parent not in with_videos:  # a picture beside videos is a thumbnail
            folders[path.parent].append(path)
    clips |= {folder: sorted(frames, key=_by_number) for folder, frames in folders.items()}
    parts = divide_folder(root, lambda folder: [path for path in clips if path.is_relative_to(folder)], "clips")
    return {part: [clips[path] for path in paths] for part, paths in parts.items()}


def _by_number(path: Path) -> list[int | str]:
    """So that frame 10 follows frame 9."""
    return [int(piece) if n % 2 else piece.lower() for n, piece in enumerate(re.split(r"([0-9]+)", path.stem))]


def _listed_pairs(root: Path, pairs: dict[str, Clip]) -> dict[str, list[Clip]]:
    parts, listed_in = {part: list[Clip]() for part in PARTS}, dict[str, Path]()
    for part in PARTS:
        if not (path := root / f"{part}.txt").is_file():
            continue
        for number, name in enumerate(read_lines(path), 1):
            if not name:
                continue
            if name not in pairs:
                raise InputError(f"{path}, line {number}: there is no {name[:60]!r} + _im1.png. Correct the line.")
            if listed_in.setdefault(name, path) != path:
                raise InputError(f"{name} is in both {listed_in[name]} and {path}. Remove it from one.")
            parts[part].append(pairs[name])
    return parts | {"test": parts["test"] or parts["val"]}
