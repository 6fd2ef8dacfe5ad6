"""The cache of what is derived from a dataset's files. An entry is a folder, named by a key and filled once."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from oneview.files import cache_folder, digest, read_json, write_json

_VERSION = 3  # raise it when any entry's content changes, such as when a reader is corrected
_RESULT = "result.json"  # written last, so it marks a whole entry


def stamp(path: Path | str | None) -> str:
    """Return what identifies a file's present content without reading it, for use in a key."""
    if path is None:
        return ""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return f"{path} is missing"
    return f"{os.path.abspath(path)} {status.st_size} {status.st_mtime_ns}"  # noqa: PTH100


class CacheEntry:
    """One entry. Its `key` must hold everything that its content depends on."""

    def __init__(self, kind: str, key: object) -> None:
        name = digest(_VERSION, key)
        self.folder = cache_folder() / kind / name[:2] / name

    def exists(self) -> bool:
        return (self.folder / _RESULT).exists()

    def get(self, fill: Callable[[Path], Any]) -> Any:
        """Return the JSON value that `fill` returned. It is called, with the entry's folder, only if it has to be."""
        if not self.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):  # the ranks of one job all arrive here
                if not self.exists():
                    write_json(self.folder / _RESULT, fill(self.folder))
        return read_json(self.folder / _RESULT)
