"""Divides things among "train", "val" and "test"."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from oneview.errors import InputError
from oneview.files import digest

PARTS = ("train", "val", "test")


def divide(paths: Sequence[Path], root: Path) -> dict[str, list[Path]]:
    """8:1:1 by a hash of the names under `root`, so that a copy of the folder is divided in the same way."""
    ordered = sorted(paths, key=lambda path: digest(Path(os.path.relpath(path, root)).as_posix()))
    held_out = max(len(paths) // 10, 1)
    return {"train": ordered[2 * held_out :], "val": ordered[held_out : 2 * held_out], "test": ordered[:held_out]}


def divide_folder(root: Path, find: Callable[[Path], list[Path]], kind: str) -> dict[str, list[Path]]:
    """What `find` lists in the folders named after the parts, or else in all of `root`, divided."""
    if (root / "train").is_dir():
        parts = {part: find(root / part) for part in PARTS}
        if parts["test"] or parts["val"]:
            return parts | {"test": parts["test"] or parts["val"]}
        root = root / "train"
    if len(paths := find(root)) < len(PARTS):
        raise InputError(f"{root} has {len(paths)} {kind}. Set data.root to a folder with at least {len(PARTS)}.")
    return divide(paths, root)
