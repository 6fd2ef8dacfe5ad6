"""Prepares a thing once, in the cache folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from oneview.files import cache_folder, digest, read_json, write_json


def cached(kind: str, key: object, fill: Callable[[Path], object]) -> tuple[Path, Any]:
    """The folder that `fill` wrote for this key, and the JSON value that it returned."""
    folder = cache_folder() / kind / digest(key)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):  # the ranks of one job all arrive here
        if not (folder / "index.json").exists():
            write_json(folder / "index.json", fill(folder))  # last: it marks the end
    return folder, read_json(folder / "index.json")
