"""Making a run folder, or coming back to one."""

import os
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
from oneview.checkpoints import migrate_settings
from oneview.config import Config, as_yaml, override_config, plain
from oneview.config.loader import read_run_settings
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
    """Say whether `run.dir` holds this run, finished. A login node can tell, with neither the data nor the devices."""
    if config.run.dir is None:
        return False
    folder = config.run.dir.expanduser()
    if not ((folder / _ASKED).exists() and (folder / "scores.json").exists()):
        return False
    return not differences([read_json(folder / _ASKED), plain(config)])


def stored_settings(folder: Path | None) -> dict[str, Any] | None:
    """Return the settings of the run in a folder, if it holds one."""
    if folder is None or not (folder.expanduser() / "config.yaml").is_file():
        return None
    settings = read_run_settings(folder.expanduser())
    if not isinstance(settings.get("data"), dict) or "root" not in settings["data"]:
        raise InputError(f"{folder / 'config.yaml'} is not a run's, and is never overwritten. Choose another run.dir.")
    return migrate_settings(settings)


def check_continues(config: Config) -> None:
    """Refuse a `run.dir` that is neither unused nor holds a run of the same experiment."""
    stored = stored_settings(config.run.dir)
    if stored is None:
        check_unused(config.run.dir, "run.dir")
        return
    if stored.get("paper") == config.paper:
        changed = differences([plain(override_config(stored, trusted=True)), plain(config)])
    else:
        changed = {"paper": [stored.get("paper"), config.paper]}
    if changed:
        listed = "; ".join(f"{key} is {old}, not {new}" for key, (old, new) in changed.items())
        raise InputError(
            f"{config.run.dir} holds a run with other settings, and results are never overwritten. There, {listed}. "
            f"Choose another run.dir, or continue it with: oneview train {config.run.dir}/config.yaml "
            f"run.dir={config.run.dir}"
        )


@contextmanager
def claimed_folder(config: Config, asked: dict[str, Any]) -> Iterator[Path]:
    """Give the run's folder, with its settings in it, which no other process can claim meanwhile."""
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


def read_record(folder: Path) -> dict[str, Any]:
    """Return a folder's `run.json`, which is empty if there is none yet."""
    path = folder / "run.json"
    return read_json(path) if path.exists() else {}


def update_record(folder: Path, facts: dict[str, Any]) -> None:
    write_json(folder / "run.json", read_record(folder) | facts, indent=2)


def record_start(folder: Path, config: Config, facts: dict[str, Any]) -> str:
    """Add `facts`, and this start's code and versions, to `run.json`. Return the first start's W&B id."""
    from_agent = os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else None  # of `wandb agent`
    first: dict[str, Any] = {"wandb_id": from_agent or secrets.token_hex(6), "seed": config.seed, "starts": []}
    record = first | read_record(folder)
    versions = {"oneview": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    record["starts"].append({"commit": _commit(), "versions": versions})
    update_record(folder, record | facts)
    return record["wandb_id"]


def _commit() -> str | None:
    """Return the commit of oneview's checkout, if it runs from one. It ends in -dirty if files have changed since."""
    checkout = Path(__file__).parents[2]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True).stdout.strip()
    return None
