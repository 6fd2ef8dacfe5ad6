"""Reads what run folders hold."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from oneview.errors import InputError
from oneview.files import read_json, read_lines
from oneview.terminal import say

# These say where and how a run goes, and not what it is. They may change when it is continued.
_INCIDENTAL = (
    *("run.", "wandb.", "slurm", "name", "variant", "preset", "data.workers", "data.device_batch_size"),
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "strategy", "accumulate_grad_batches")),
    *(f"trainer.{key}" for key in ("precision", "compile", "benchmark", "detect_anomaly", "profiler", "max_time")),
    *("trainer.log_every_n_steps", "trainer.enable_progress_bar"),
)
_NOT_COMPARED = tuple(key for key in _INCIDENTAL if key not in ("trainer.precision", "trainer.max_time"))


class Run(NamedTuple):
    folder: Path
    config: dict[str, Any]
    scores: dict[str, float]
    headline_scores: list[str]


def leaves(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= leaves(value, f"{prefix}{name}.") if isinstance(value, dict) and value else {f"{prefix}{name}": value}
    return flat


def differences(configs: Sequence[dict[str, Any]], comparing: bool = False) -> dict[str, list[Any]]:
    """Each key that makes the configs different experiments, with its value in each."""
    flat, ignored = [leaves(config) for config in configs], (*_NOT_COMPARED, "seed") if comparing else _INCIDENTAL
    values = {key: [own.get(key) for own in flat] for one in flat for key in one if not key.startswith(ignored)}
    return {key: own for key, own in values.items() if any(value != own[0] for value in own)}


def read_history(folder: Path) -> list[dict[str, float]]:
    if not (path := folder / "metrics.csv").exists():
        return []
    try:
        rows = [{name: float(text) for name, text in row.items() if text} for row in csv.DictReader(read_lines(path))]
        return [row | {"step": int(row["step"])} for row in rows]
    except (ValueError, TypeError, KeyError, OverflowError, csv.Error):
        raise InputError(f"{path} is not as oneview wrote it. Restore it, or remove it.") from None


def find_runs(given: Sequence[Path]) -> list[Run]:
    """The finished runs in these folders, at any depth. Unfinished ones are named."""
    folders = dict[Path, Path]()
    for path in given:
        if not (found := list(_run_folders(path.expanduser()))):
            raise InputError(f"{path} is not a run folder, and holds none. Check the path.")
        folders |= {folder.resolve(): folder for folder in found}
    if unfinished := [str(folder) for folder in folders.values() if not (folder / "scores.json").exists()]:
        say(f"Leaving out what is not finished: {', '.join(unfinished)}")
    if len(unfinished) == len(folders):
        raise InputError("None of these runs has scores yet. Finish them, or compare what `oneview eval` writes.")
    return [_read(folder) for folder in folders.values() if (folder / "scores.json").exists()]


def _run_folders(folder: Path) -> Iterator[Path]:
    if (folder / "run.json").is_file():
        yield folder
    elif folder.is_dir():
        for child in sorted(folder.glob("[!.]*/")):
            yield from () if child.is_symlink() else _run_folders(child)


def _read(folder: Path) -> Run:
    try:
        config = dict(yaml.safe_load((folder / "config.yaml").read_bytes()))
        scores = {name: float(value) for name, value in read_json(folder / "scores.json").items()}
        return Run(folder, config, scores, list(read_json(folder / "run.json")["headline_scores"]))
    except (yaml.YAMLError, TypeError, KeyError, AttributeError, ValueError) as error:
        raise InputError(f"{folder} has a damaged file ({str(error).splitlines()[0]}). Leave it out.") from None
