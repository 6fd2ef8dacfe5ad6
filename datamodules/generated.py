"""What the generators share: their folders and their random numbers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from numpy.random import Generator
from torch import Tensor

from oneview.errors import InputError
from oneview.files import digest, read_json, write_json
from oneview.settings import plain

GENERATOR_SETTINGS = "generator.json"
_COMPLETE = ".complete"
# What the settings that an older folder lacks amount to for it.
_ADDED_SINCE_FORMAT_1 = {"subject": "masks", "textures": False, "style": "plain", "backdrops": None, "fronts": {}}


def dataset_folder(root: Path, settings: Any, instead: str) -> Path:
    """Return the subfolder of `root` for the data that an experiment generates, or `root` if `settings` is None.

    Args:
        instead: the keys that would use the user's own data, for the message if `root` holds any.
    """
    if settings is None:
        return root
    folder = root / digest(settings)[:8]
    if not is_generated(folder):
        check_holds_no_data(root, instead)
    return folder


def check_holds_no_data(root: Path, instead: str) -> None:
    """Refuse to let generated data stand in for, or be written among, the files in `root`."""
    others = [path for path in root.glob("[!.]*") if not is_generated(path) and not _is_empty_folder(path)]
    if others:
        raise InputError(
            f"This experiment generates its data, but data.root={root} holds files of yours, such as {others[0].name}. "
            f"To use them, add {instead}. To generate data, give data.root a new folder."
        )


def _is_empty_folder(path: Path) -> bool:
    return path.name == "lost+found" or (path.is_dir() and not any(path.glob("[!.]*")))


def is_generated(root: Path) -> bool:
    return (root / GENERATOR_SETTINGS).is_file()


def generate_once(root: Path, settings: Any, fill: Callable[[], None], inputs: str | None = None) -> None:
    """Call `fill`, unless `root` is already complete. A folder that holds anything else is refused.

    Args:
        inputs: a digest of the files that the data is made from, if there are any.
    """
    record = plain(settings) | ({"inputs": inputs} if inputs else {})
    if not any(root.glob("[!.]*")):
        write_json(root / GENERATOR_SETTINGS, record)
    if not is_generated(root):
        raise InputError(f"{root} already holds other files, which generating would overwrite. Choose a new folder.")
    implied = {key: value for key, value in _ADDED_SINCE_FORMAT_1.items() if key in record}
    earlier = implied | read_json(root / GENERATOR_SETTINGS)
    if earlier != record:
        other = "files that have changed since" if earlier | {"inputs": inputs} == record else "other settings"
        raise InputError(f"{root} already holds data generated from {other}. Delete it, or choose a new folder.")
    if not (root / _COMPLETE).exists():
        with FileLock(root / ".lock"):  # the ranks of one job all arrive here
            if not (root / _COMPLETE).exists():
                fill()
                (root / _COMPLETE).touch()


def uniform(random: Generator, low: float | list[float], high: float | list[float], *shape: int) -> Tensor:
    return torch.tensor(random.uniform(low, high, shape or None), dtype=torch.float32)


def one_of[Option](random: Generator, options: Sequence[Option], p: Sequence[float] | None = None) -> Option:
    """Draw one option, with the probabilities `p`. Unlike NumPy's `choice`, this keeps its type."""
    return options[random.choice(len(options), p=p)]
