"""Making a run folder, or coming back to one."""

import platform
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oneview import __version__
from oneview.config import Config, as_yaml, load_config, plain
from oneview.errors import InputError
from oneview.files import check_unused, read_json, write_json, write_text
from oneview.reports.results import differences

_LOCK_SECONDS = 8  # a killed run's loader processes hold its lock until they notice
_ASKED = ".asked.json"  # the settings before the data filled any in
_LIBRARIES = ("torch", "torchvision", "lightning", "numba", "numpy")


def next_numbered_folder(parent: Path) -> Path:
    """Create `parent`/0001, or the number after the highest one. Runs that start together get different folders."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        taken = [int(path.name) for path in parent.iterdir() if path.name.isdecimal()]
        folder = parent / f"{max(taken, default=0) + 1:04}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def chosen_folder(config: Config) -> Path:
    folder = config.run.dir.expanduser() if config.run.dir else next_numbered_folder(Path("runs", config.name))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def finished_as_asked(config: Config) -> bool:
    """Needs neither the data nor the devices, so that a login node can collect a sweep."""
    folder = (config.run.dir or Path()).expanduser()
    present = config.run.dir is not None and all((folder / name).exists() for name in (_ASKED, "scores.json"))
    return present and not differences([read_json(folder / _ASKED), plain(config)])


def check_continues(config: Config) -> None:
    """`run.dir` must be unused, or hold a run of the same experiment."""
    if not config.run.dir or not (stored := config.run.dir.expanduser() / "config.yaml").is_file():
        check_unused(config.run.dir, "run.dir")
    elif changed := differences([plain(load_config(str(stored))), plain(config)]):
        listed = "; ".join(f"{key} is {old}, not {new}" for key, (old, new) in changed.items())
        raise InputError(
            f"{config.run.dir} holds a run with other settings, and results are never overwritten. There, {listed}. "
            "Choose another run.dir, or give the same settings to continue it."
        )


@contextmanager
def claimed_folder(config: Config, asked: dict[str, Any]) -> Iterator[Path]:
    """The run's folder, with its settings in it, which no other process can claim meanwhile."""
    folder = chosen_folder(config)
    try:
        held = FileLock(folder / ".lock").acquire(_LOCK_SECONDS)
    except Timeout:
        raise InputError(f"Another process is using {folder}. Stop it, or choose another run.dir.") from None
    with held:
        check_continues(config)
        for left_by_a_kill in folder.glob("checkpoints/.*.ckpt"):
            left_by_a_kill.unlink()
        write_config(folder, config)
        write_json(folder / _ASKED, asked)
        yield folder


def write_config(folder: Path, config: Config) -> None:
    rerun = replace(config, run=replace(config.run, dir=None))  # training from this file makes a new folder
    write_text(folder / "config.yaml", as_yaml(rerun))


def record_start(folder: Path, config: Config, headline_scores: list[str]) -> str:
    """Add the code and versions of this start to `run.json`. Returns the W&B id, which the first start chooses."""
    path = folder / "run.json"
    record: Any = (
        read_json(path) if path.exists() else {"wandb_id": secrets.token_hex(6), "seed": config.seed, "starts": []}
    )
    versions = {"oneview": __version__, "python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    record["starts"].append({"commit": _commit(), "versions": versions})
    write_json(path, record | {"headline_scores": headline_scores}, indent=2)
    return record["wandb_id"]


def _commit() -> str | None:
    """Of oneview's own checkout, if it runs from one. It ends in -dirty if files have changed since."""
    if ((checkout := Path(__file__).parents[2]) / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True).stdout.strip()
    return None
