"""Finds a folder's clips, and sorts them into the sources that `splits.py` describes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from oneview.datamodules.splits import (
    FORMAT_1_IMAGES,
    FORMAT_1_VIDEOS,
    POOL,
    SplitRule,
    apply_rule,
    format_1_splits,
    list_collection,
    sort_into_sources,
    split_named_by,
)
from oneview.errors import InputError
from oneview.files import read_lines
from oneview.folders import report_unused, with_suffixes
from oneview.media.images import IMAGE_SUFFIXES
from oneview.media.video import VIDEO_SUFFIXES

Clip = list[Path]  # one video, or frames in order

_INTEGER = re.compile(r"([0-9]+)")
_DECIMAL = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


class ClipListing(NamedTuple):
    sources: dict[str, list[Clip]]
    are_pairs: bool  # whether each clip is a ready-made pair


def second_frame(path: Path) -> Path | None:
    """Return the partner of a file that the authors' layout names as a first frame."""
    return path.with_stem(f"{path.stem[:-1]}2") if path.stem.endswith("_im1") else None


def list_clips(root: Path, rule: SplitRule, split_version: int) -> ClipListing:
    if not root.is_dir():
        raise InputError(
            f"There is no folder {root}. Set data.root to a folder of videos, GIFs or folders of frames, "
            "or try the experiment dynamics_demo, which needs no dataset. To get the authors' Exercise set, run: "
            "oneview data download exercise"
        )
    files = list_collection(root)
    is_format_1 = split_version == 1 and rule == "auto"
    pairs = {path: [path, second] for path in with_suffixes(files, IMAGE_SUFFIXES) if (second := second_frame(path))}
    lists = [path for path in with_suffixes(root.glob("[!.]*"), {".txt"}) if pairs and split_named_by(path.stem)]

    if lists:
        sources = apply_rule(_listed_pairs(root, sorted(lists), pairs), rule)
    else:
        clips = pairs or (_format_1_clips(files) if is_format_1 else _clips(files))
        paths = format_1_splits(root, clips) if is_format_1 else sort_into_sources(root, [*clips], rule, "data.split")
        sources = {name: [clips[path] for path in source] for name, source in paths.items()}
    if pairs and rule == "auto" and POOL in sources:
        raise InputError(
            f"The _im1 and _im2 files in {root} do not say which video they come from, so dividing them could leak. "
            "List their names in train.txt and test.txt, or move them into the folders train and test."
        )
    report_unused(root, files, [*lists, *(path for source in sources.values() for clip in source for path in clip)])
    return ClipListing(sources, bool(pairs))


def _clips(files: list[Path]) -> dict[Path, Clip]:
    """Return each video, and each folder of frames, by its path.

    Pictures beside videos are thumbnails. But a GIF among more numbered pictures than GIFs is a preview of them.
    """
    videos = _by_folder(with_suffixes(files, VIDEO_SUFFIXES))
    clips = {}
    for folder, pictures in _by_folder(with_suffixes(files, IMAGE_SUFFIXES)).items():
        video_names = {video.stem for video in videos[folder]}
        frames = [path for path in pictures if _INTEGER.search(path.stem) and path.stem not in video_names]
        if not video_names:
            frames = frames or pictures
        only_gifs = all(video.suffix.lower() == ".gif" for video in videos[folder])
        if only_gifs and len(frames) > max(len(videos[folder]), 1):
            clips[folder] = _in_order(frames)
            del videos[folder]
    return {video: [video] for beside in videos.values() for video in beside} | clips


def _format_1_clips(files: list[Path]) -> dict[Path, Clip]:
    """Return what runs of format 1 took for clips, so that they keep their splits."""
    videos = with_suffixes(files, FORMAT_1_VIDEOS)
    with_videos = _by_folder(videos)
    pictures = _by_folder(with_suffixes(files, FORMAT_1_IMAGES))
    folders = {folder: _in_order(frames) for folder, frames in pictures.items() if folder not in with_videos}
    return {video: [video] for video in videos} | folders


def _by_folder(paths: Iterable[Path]) -> defaultdict[Path, list[Path]]:
    grouped = defaultdict(list)
    for path in paths:
        grouped[path.parent].append(path)
    return grouped


def _in_order(frames: list[Path]) -> Clip:
    """Sort by the numbers in the names, so that frame 10 follows frame 9, and 0.5 seconds follows 0.25."""
    keys = [_sort_key(path.stem, _DECIMAL) for path in frames]
    if len(set(keys)) < len(keys):  # 1.1 and 1.10 are two frames, so their dots separate two counters
        keys = [_sort_key(path.stem, _INTEGER) for path in frames]
    return [path for _, path in sorted(zip(keys, frames, strict=True))]


def _sort_key(name: str, number: re.Pattern) -> tuple:
    pieces = number.split(name.lower())  # text and numbers in turn
    return tuple(Decimal(piece) if position % 2 else piece for position, piece in enumerate(pieces))


def _listed_pairs(root: Path, lists: list[Path], pairs: dict[Path, Clip]) -> dict[str, list[Clip]]:
    """Read `train.txt` and the like, which have a line for each pair: its path without `_im1.png`."""
    by_name = {first.relative_to(root).with_suffix("").as_posix()[:-4]: pair for first, pair in pairs.items()}
    sources = defaultdict(list)
    for path in lists:
        for line_number, line in enumerate(read_lines(path), 1):
            name = line.replace("\\", "/")
            if name and name not in by_name:
                raise InputError(f"{path}, line {line_number}: there is no {name[:60]!r} + _im1.png. Correct the line.")
            if name:
                sources[str(split_named_by(path.stem))].append(by_name[name])
    return dict(sources)
