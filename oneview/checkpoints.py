"""The checkpoint format, and the migration of earlier ones.

A checkpoint is a Lightning one with the extra entry `oneview`, which `PaperModule.on_save_checkpoint` writes.
"""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from oneview.errors import InputError

FORMAT_VERSION = 2


def find_checkpoint(run: str | Path) -> Path:
    """Return `run` itself if it is a file, else its best checkpoint, or its last if it stopped before it had a best."""
    run = Path(run).expanduser()
    for path in (run, run / "checkpoints/best.ckpt", run / "checkpoints/last.ckpt"):
        if path.is_file():
            return path
    raise InputError(f"{run} has no checkpoint. Give a run folder, such as runs/meshrcnn_demo/0001, or a .ckpt file.")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read a checkpoint of this or an earlier format onto the CPU. No pickled code runs, and nothing is imported."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        header = checkpoint["oneview"]
        is_newer = header["format"] > FORMAT_VERSION
        if not is_newer:
            header["config"] = migrate_settings(header["config"])
            checkpoint["state_dict"].keys()
    except Exception:  # a damaged or foreign file fails in many ways
        raise InputError(f"{path} is damaged, or is not a oneview checkpoint. Try the run's other one.") from None
    if is_newer:
        raise InputError(f"{path} was written by the newer oneview {header['version']}. Upgrade to open it.")
    return checkpoint


def migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored run's settings as this version states them. Keys that are left out take their defaults."""
    settings = deepcopy(stored)
    data = settings["data"]
    if "split_version" not in data:  # format 1
        data["split_version"] = 1
        if data.get("layout") == "celeba" and data.get("crop") == [81, 35, 108, 108]:
            data["source_size"] = [178, 218]  # the aligned archive's
    return settings
