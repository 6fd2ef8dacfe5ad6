"""What the generators share: their folders and their random numbers."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from numpy.random import Generator
from torch import Tensor

from oneview.errors import InputError
from oneview.files import digest, read_json, write_json

_SETTINGS, _COMPLETE = "generator.json", ".complete"


def settings_folder(root: Path, settings: Any) -> Path:
    """Where an experiment keeps the data that it generates with `settings`, or `root` itself if there are none."""
    return root / digest(settings)[:8] if settings else root


def is_generated(root: Path) -> bool:
    return (root / _SETTINGS).is_file()


def generate_once(root: Path, settings: Any, fill: Callable[[], None]) -> None:
    """Call `fill`, unless `root` is already complete. A folder that holds anything else is refused."""
    record = {name: str(value) if isinstance(value, Path) else value for name, value in asdict(settings).items()}
    if not any(root.glob("[!.]*")):
        write_json(root / _SETTINGS, record)
    if not is_generated(root) or read_json(root / _SETTINGS) != record:
        raise InputError(f"{root} already holds other files, which generating would overwrite. Choose a new folder.")
    if not (root / _COMPLETE).exists():
        with FileLock(root / ".lock"):  # the ranks of one job all arrive here
            if not (root / _COMPLETE).exists():
                fill()
                (root / _COMPLETE).touch()


def uniform(random: Generator, low: float | list[float], high: float | list[float], *shape: int) -> Tensor:
    return torch.tensor(random.uniform(low, high, shape or None), dtype=torch.float32)
