"""Writing files safely, reading text and JSON, and naming the cache folder."""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from oneview.errors import InputError


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Give a path to write to, which replaces `path` once the block has finished. `durable` survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:  # Windows syncs only a file that is open for writing
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, "utf-8", errors="replace")  # a file's name need not be valid Unicode


def write_json(path: Path, content: object, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_as_text_cell, row) for row in rows)


def _as_text_cell(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Repair it or download it again.") from None


def check_unused(folder: Path | None, key: str) -> None:
    """Refuse a folder that holds results. A SLURM job's files do not count, as they come before its run."""
    if folder and any(path.name != "slurm" for path in folder.expanduser().glob("[!.]*")):
        raise InputError(f"{folder} is not empty, and results are never overwritten. Choose another {key}.")


def read_lines(path: Path) -> list[str]:
    """Return a list file's lines, stripped. Blank ones stay, so that messages can give line numbers."""
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def digest(*parts: object) -> str:
    """Return a short name that changes whenever the parts' text does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def cache_folder() -> Path:
    """Return where derived data goes, so that datasets can stay read-only. Deleting it is always safe."""
    return Path(os.environ.get("ONEVIEW_CACHE") or platformdirs.user_cache_dir("oneview")).expanduser()
