"""Listing the files in a user's folder."""

import os
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

from oneview.terminal import say


def walk(root: Path, scope: Callable[[Path], object] = lambda _: None) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Yield each folder under `root` once, with the names of its subfolders and of its files.

    Symbolic links are followed last, so a folder that has a real path under `root` goes by it. A link to a folder that
    holds the link itself is a loop, and is not followed. Hidden names, such as `._photo.jpg`, are left out.

    Args:
        scope: what a path belongs to. A folder that links put into several scopes is yielded once in each.
    """
    visited = set[tuple[Path, object]]()
    waiting = deque([root] if root.is_dir() else [])
    while waiting:
        folder = waiting.popleft()
        real_folder = folder.resolve()
        if (real_folder, scope(folder)) in visited:
            continue
        visited.add((real_folder, scope(folder)))
        with os.scandir(folder) as found:
            entries = sorted((entry for entry in found if not _is_hidden(entry.name)), key=lambda entry: entry.name)

        subfolders, files = [], []
        for entry in entries:
            if not _is_folder(entry):
                files.append(entry.name)
            elif not entry.is_symlink():
                subfolders.append(entry.name)
                waiting.appendleft(folder / entry.name)
            elif not real_folder.is_relative_to(os.path.realpath(entry)):
                subfolders.append(entry.name)
                waiting.append(folder / entry.name)
        yield folder, subfolders, files


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "lost+found"


def _is_folder(entry: os.DirEntry) -> bool:
    """Say no for a link that leads only to itself, where `DirEntry.is_dir` would raise."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def list_files(root: Path, scope: Callable[[Path], object] = lambda _: None) -> list[Path]:
    """Return the sorted files at any depth under `root`. `scope` is as for `walk`."""
    return sorted(folder / name for folder, _, names in walk(root, scope) for name in names)


def with_suffixes(paths: Iterable[Path], suffixes: Container[str]) -> list[Path]:
    """Return the paths that end in one of the lower-case `suffixes`, in any case."""
    return [path for path in paths if path.suffix.lower() in suffixes]


def report_unused(root: Path, files: Iterable[Path], used: Iterable[Path | None]) -> None:
    """Count, by suffix and in one line, those of a folder's `files` that are not `used`."""
    counts = Counter(path.suffix.lower() or "with no suffix" for path in set(files).difference(used))
    if counts:
        say(f"Not used in {root}: {', '.join(f'{counts[suffix]:,} {suffix}' for suffix in sorted(counts))}")
