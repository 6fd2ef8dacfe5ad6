"""Making a run folder."""

from dataclasses import replace
from pathlib import Path

from oneview.config import Config, as_yaml
from oneview.errors import InputError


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


def check_unused(folder: Path | None, key: str) -> None:
    if folder and any(folder.expanduser().glob("[!.]*")):
        raise InputError(f"{folder} is not empty, and results are never overwritten. Choose another {key}.")


def create_run_folder(config: Config) -> Path:
    folder = config.run.dir.expanduser() if config.run.dir else next_numbered_folder(Path("runs", config.name))
    folder.mkdir(parents=True, exist_ok=True)
    write_config(folder, config)
    return folder


def write_config(folder: Path, config: Config) -> None:
    rerun = replace(config, run=replace(config.run, dir=None))  # training from this file makes a new folder
    with (folder / "config.yaml").open("x", encoding="utf-8") as file:
        file.write(as_yaml(rerun))
