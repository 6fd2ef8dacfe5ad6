"""Reads what run folders hold."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from oneview.errors import InputError
from oneview.files import read_json, read_lines
from oneview.terminal import say

# These say where and how a run goes, and not what it is.
_NOT_COMPARED = (
    *(
        "name",
        "variant",
        "preset",
        "wandb",
        "slurm",
        "run.dir",
        "run.checkpoint_every_steps",
        "run.pictures_every_steps",
    ),
    *("data.workers", "data.device_batch_size", "data.source_size", "data.split_version"),
    *(f"trainer.{key}" for key in ("accelerator", "devices", "num_nodes", "strategy", "accumulate_grad_batches")),
    *(f"trainer.{key}" for key in ("compile", "benchmark", "detect_anomaly", "profiler", "inference_mode")),
    *(f"trainer.{key}" for key in ("log_every_n_steps", "enable_progress_bar", "enable_model_summary")),
    "trainer.num_sanity_val_steps",
)
_MAY_CHANGE_ON_CONTINUING = (*_NOT_COMPARED, "trainer.precision", "trainer.max_time")
# What the keys that a run of format 1 lacks amount to for it, where that is not null.
_ADDED_SINCE_FORMAT_1 = {
    "data.generate.style": "plain",
    "data.generate.subject": "masks",
    "data.other_views": 0,
    "data.split": "auto",
    "model.coarse_depth_steps": 0,
    "model.detector.detectron2": False,
    "model.dome": 0,
    "model.encoder.frozen_stages": 0,
    "model.loss.facing": 0,
    "model.loss.hold": 0,
    "model.loss.silhouette": 0,
    "model.loss.bending": 0,
    "model.mesh.smooth": False,
    "model.transfer.enabled": False,
    "model.transfer.blocks": 4,
    "model.pyramid.head_start": False,
    "model.pyramid.shuffle_colors": False,
    "model.template.fit_albedo": False,
    "trainer.gradient_clip_algorithm": "norm",
    "trainer.overfit_batches": 0,
    "trainer.reload_dataloaders_every_n_epochs": 0,
}


class Run(NamedTuple):
    folder: Path
    config: dict[str, Any]
    scores: dict[str, float]
    record: dict[str, Any]  # its `run.json`

    @property
    def test_data(self) -> tuple:
        """What it was scored on. For runs of format 1, only the number of samples is known."""
        return self.record.get("data", {}).get("test", {}).get("digest"), self.scores.get("images")

    @property
    def training_data(self) -> str | None:
        return self.record.get("trained_on_digest")


def leaves(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values of nested dicts by their dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= leaves(value, f"{prefix}{name}.") if isinstance(value, dict) and value else {f"{prefix}{name}": value}
    return flat


def differences(configs: Sequence[dict[str, Any]], comparing: bool = False) -> dict[str, list[Any]]:
    """Return each key that makes the configs different experiments, with its value in each.

    Args:
        comparing: whether they are to share a table's row, rather than one continuing the other.
    """
    ignored = (*_NOT_COMPARED, "seed") if comparing else _MAY_CHANGE_ON_CONTINUING
    flats = [leaves(config) for config in configs]
    result = {}
    for key in dict.fromkeys(key for flat in flats for key in flat):
        if any(key == name or key.startswith(f"{name}.") for name in ignored):
            continue
        values = [flat.get(key, _ADDED_SINCE_FORMAT_1.get(key)) for flat in flats]
        if any(value != values[0] for value in values):
            result[key] = values
    return result


def read_history(folder: Path) -> list[dict[str, float]]:
    """Return the rows of a run's `metrics.csv`, without their empty cells."""
    path = folder / "metrics.csv"
    if not path.exists():
        return []
    try:
        rows = [{name: float(text) for name, text in row.items() if text} for row in csv.DictReader(read_lines(path))]
        return [row | {"step": int(row["step"])} for row in rows]
    except ValueError, TypeError, KeyError, OverflowError, csv.Error:
        raise InputError(f"{path} is not as oneview wrote it. Restore it, or remove it.") from None


def find_runs(given: Sequence[Path]) -> list[Run]:
    """Return the finished runs in these folders, at any depth. Unfinished ones are named."""
    folders = dict[Path, Path]()
    for path in given:
        found = list(_run_folders(path.expanduser()))
        if not found:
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
            if not child.is_symlink():
                yield from _run_folders(child)


def _read(folder: Path) -> Run:
    try:
        config = dict(yaml.safe_load((folder / "config.yaml").read_bytes()))
        scores = {name: float(value) for name, value in read_json(folder / "scores.json").items()}
        record = read_json(folder / "run.json")
        record["headline_scores"] = list(record["headline_scores"])
        return Run(folder, config, scores, record)
    except (yaml.YAMLError, TypeError, KeyError, AttributeError, ValueError) as error:
        raise InputError(f"{folder} has a damaged file ({str(error).splitlines()[0]}). Leave it out.") from None
