"""Divides a collection among "train", "val" and "test", so that no content is in two of them.

A layout first sorts its files into sources. A source is named after its split if the user has chosen one, and is
otherwise `POOL` or `WHOLE`. Once the sources have been read, `assign_splits` picks each split's samples from them.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from oneview.datamodules.generated import GENERATOR_SETTINGS
from oneview.datamodules.inventory import Inventory
from oneview.errors import InputError
from oneview.files import digest
from oneview.folders import list_files, walk
from oneview.terminal import say

SPLITS = ("train", "val", "test")
POOL = "pool"  # to be divided 8:1:1
WHOLE = "whole"  # to be both trained on and scored

# auto follows folders that are named after the splits, and otherwise draws. drawn ignores such names.
SplitRule = Literal["auto", "drawn", "all"]


_SPELLINGS = {
    "train": "train(ing)?|trainval|trn",
    "val": "val|valid(ation|ate)?|dev|eval(uation)?",
    "test": "test(ing|s)?|tst|(hold|held)out",
}
_FILLERS = "set|data|dataset|images?|imgs?|photos?|videos?|split"


class Selection(NamedTuple):
    source: str
    rows: np.ndarray  # of that source's samples


def split_named_by(name: str) -> str | None:
    """Return the split that a name such as `Train`, `validation`, `val2017`, `testA` or `cats_test` stands for."""
    named = list({_split_of_word(word) for word in _words(name)} - {None})
    if "test" not in named and "train" in named:  # train_val is for training
        return "train"
    return named[0] if len(named) == 1 else None


def without_split_words(name: str) -> str:
    """Return what else a name says: `chairs` for `chairs_train`, and nothing for `train` or `test_set_2017`."""
    return "_".join(word for word in _words(name) if not _split_of_word(word) and not re.fullmatch(_FILLERS, word))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(r"(hold|held)[ _-]out", r"\1out", spaced))


def _split_of_word(word: str) -> str | None:
    matching = (split for split, spelling in _SPELLINGS.items() if re.fullmatch(f"({spelling})({_FILLERS})?", word))
    return next(matching, None)


def list_collection(root: Path) -> list[Path]:
    """List a collection's files. A folder that a link puts into two splits is listed in both, so that this shows."""

    def split_of(folder: Path) -> str | None:
        return next(filter(None, map(split_named_by, folder.relative_to(root).parts)), None)

    return [path for path in list_files(root, scope=split_of) if path.name != GENERATOR_SETTINGS]


def sort_into_sources(root: Path, paths: Sequence[Path], rule: SplitRule, key: str) -> dict[str, list[Path]]:
    """Sort a collection's files, or folders of frames, by the splits that their folders are named after.

    Args:
        root: the folder that `paths` lie under.
        rule: the value of the setting that is called `key`, which messages name.

    Raises:
        InputError: if the layout could be meant in two ways.
    """
    if rule != "auto":
        return {POOL if rule == "drawn" else WHOLE: list(paths)}
    way_out = f"Move it, point to a subfolder, or set {key}=drawn to ignore the names and divide everything 8:1:1."
    split_folders = _split_folders(root, way_out)
    if not split_folders:
        return _sort_by_file_name(paths, way_out)

    sources = dict[str, list[Path]]()
    outside = []
    for path in paths:
        folder = next((folder for folder in (path, *path.parents) if folder in split_folders), None)
        if folder is None:
            outside.append(path)
        else:
            sources.setdefault(split_folders[folder], []).append(path)
    if not sources:
        return _sort_by_file_name(outside, way_out)

    is_whole_layout = "train" in sources and len(sources) > 1 and all(f.parent == root for f in split_folders)
    if outside and not is_whole_layout:
        folder, split = next(iter(split_folders.items()))
        raise InputError(f"{folder} looks like the {split} part, but {outside[0]} is in no part. {way_out}")
    return _sort_by_file_name(sources["train"], way_out) if sources.keys() == {"train"} else sources


def _split_folders(root: Path, way_out: str) -> dict[Path, str]:
    """Return the outermost folders that are named after a split, with that split."""
    found = dict[Path, str]()
    for parent, subfolders, _ in walk(root):
        outer = next((found[folder] for folder in (parent, *parent.parents) if folder in found), None)
        splits = _splits_among(subfolders)
        if outer is None:
            found |= {parent / name: split for name, split in splits.items()}
        elif outer == "train":
            for name, split in splits.items():
                # test_tube is a class, unless it has a train_tube beside it.
                if split != "train" and (not without_split_words(name) or "train" in splits.values()):
                    raise InputError(f"{parent / name} is named as both the train and the {split} part. {way_out}")
    return found


def _splits_among(siblings: list[str]) -> dict[str, str]:
    """Return the split of each folder that has one. `catstrain` has one only beside `catstest` or the like."""
    splits = {name: split for name in siblings if (split := split_named_by(name))}
    by_lower_case = {name.lower(): name for name in siblings}
    for lower, name in by_lower_case.items():
        for word, split in (("test", "test"), ("val", "val"), ("valid", "val")):
            if "train" in lower and (partner := by_lower_case.get(lower.replace("train", word))):
                splits |= {name: "train", partner: split}
    return splits


def _sort_by_file_name(paths: Sequence[Path], way_out: str) -> dict[str, list[Path]]:
    """Follow names such as `train_001.jpg` and `test_001.jpg` if every file has one, and else make one pool."""
    sources = defaultdict(list)
    for path in paths:
        sources[split_named_by(path.stem) or POOL].append(path)
    held_out = [*sources.get("test", []), *sources.get("val", [])]
    if POOL not in sources and "train" in sources and held_out:
        return dict(sources)
    if POOL in sources and held_out and ("train" in sources or len(sources.get("test", [])) > 1):
        raise InputError(f"{held_out[0]} looks held out, but {sources[POOL][0]} is in no part. {way_out}")
    return {POOL: list(paths)}


def apply_rule[Source](sources: dict[str, list[Source]], rule: SplitRule) -> dict[str, list[Source]]:
    """Apply `data.split` to sources that a list has named."""
    if rule == "auto":
        return sources
    return {POOL if rule == "drawn" else WHOLE: [sample for source in sources.values() for sample in source]}


def needed_sources[Source](sources: Mapping[str, list[Source]], scoring_only: bool) -> dict[str, list[Source]]:
    """Return the sources that hold anything. For scoring alone, that is the one that the test split comes from."""
    present = {name: source for name, source in sources.items() if source}
    if not scoring_only:
        return present
    scored = [name for name in ("test", "val", POOL, WHOLE) if name in present]
    return {name: present[name] for name in scored[:1]}


def assign_splits(sources: Mapping[str, Inventory], kind: str, as_given: bool = False) -> dict[str, Selection]:
    """Pick the samples of each split that has any. With no test source, the val one is scored.

    Args:
        sources: what each source holds.
        kind: the samples' name in messages, such as "images".
        as_given: keep splits that overlap, as published ones must stay as they are.
    """
    if POOL in sources:
        return {split: Selection(POOL, rows) for split, rows in draw_splits(sources[POOL]).items()}
    if WHOLE in sources:
        return dict.fromkeys(("train", "test"), Selection(WHOLE, np.arange(len(sources[WHOLE].contents))))

    selections = dict[str, Selection]()
    for position, split in enumerate(SPLITS):
        if split not in sources:
            continue
        kept = np.ones(len(sources[split].contents), bool)
        for later in [] if as_given else [name for name in SPLITS[position + 1 :] if name in sources]:
            shared = kept & np.isin(sources[split].contents, sources[later].contents)
            if shared.any():
                say(f"Leaving out {shared.sum():,} of the {split} {kind}, as the {later} part has the same ones.")
            kept &= ~shared
        if kept.any():
            selections[split] = Selection(split, np.flatnonzero(kept))
    if "val" in selections:
        selections.setdefault("test", selections["val"])
    return selections


def draw_splits(pool: Inventory) -> dict[str, np.ndarray]:
    """Divide the distinct contents 8:1:1, and return the rows of each split that gets any.

    The draw goes by the files' bytes, so renaming or moving them leaves it as it is.
    """
    _, group_of_sample, sizes = np.unique(pool.contents, return_inverse=True, return_counts=True)
    keys = np.full(len(sizes), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(keys, group_of_sample, pool.files)
    holds_most_samples = 2 * sizes > len(group_of_sample)  # such a group goes last, into train
    groups_in_order = np.lexsort((keys, holds_most_samples))
    rank_of_group = groups_in_order.argsort()
    rank = rank_of_group[group_of_sample]

    held_out = max(len(sizes) // 10, 1)
    test_end = min(held_out, len(sizes) - 1)
    val_end = min(2 * held_out, len(sizes) - 1)
    chosen = {"train": rank >= val_end, "val": (rank >= test_end) & (rank < val_end), "test": rank < test_end}
    return {split: np.flatnonzero(mask) for split, mask in chosen.items() if mask.any()}


def format_1_splits(root: Path, paths: Collection[Path], by_folder: bool = True) -> dict[str, list[Path]]:
    """Return the splits of a run of format 1, which knew only `train`, `val` and `test`, and drew by file name."""
    if by_folder and (root / "train").is_dir():
        splits = {split: [path for path in paths if path.is_relative_to(root / split)] for split in SPLITS}
        if splits["test"] or splits["val"]:
            return splits
        root = root / "train"
        paths = splits["train"]
    ordered = sorted(paths, key=lambda path: digest(Path(os.path.relpath(path, root)).as_posix()))
    held_out = max(len(paths) // 10, 1)
    return {"train": ordered[2 * held_out :], "val": ordered[held_out : 2 * held_out], "test": ordered[:held_out]}


# What those runs took for pictures and for videos. Other files must not enter their splits.
FORMAT_1_IMAGES = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
FORMAT_1_VIDEOS = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
