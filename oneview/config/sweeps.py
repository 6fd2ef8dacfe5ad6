"""Reads a sweep: named variants of one experiment, times seeds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from oneview import experiments
from oneview.config.loader import check_name, load_config, load_settings, read_yaml, require_known
from oneview.config.schema import Config
from oneview.errors import InputError
from oneview.reports.results import leaves


@dataclass
class _File:
    experiment: str = MISSING
    seeds: list[int] = field(default_factory=lambda: [0])
    settings: dict[str, Any] = field(default_factory=dict)  # for every variant
    variants: dict[str, Any] = MISSING
    only: list[str] = field(default_factory=list)  # run just these variants


@dataclass
class Sweep:
    name: str
    folder: Path
    runs: list[Config]  # every variant's first seed comes first, so that a table exists early


def load_sweep(name: str, overrides: Sequence[str] = ()) -> Sweep:
    """Overrides that start with `sweep.` change the file's own keys. The rest go to every run, beneath its variant."""
    path = experiments.sweeps().get(name) or Path(name).expanduser()
    if not path.is_file():
        require_known("sweep", name, experiments.sweeps())
    own = [override.removeprefix("sweep.") for override in overrides if override.startswith("sweep.")]
    file = load_settings(_File, own, read_yaml(path))
    for variant in file.only:
        require_known("variant", variant, file.variants)
    beside = path.parent / file.experiment
    experiment = str(beside) if beside.is_file() else file.experiment
    shared = [*_as_overrides(file.settings), *(override for override in overrides if not override.startswith("sweep."))]
    if any(override.startswith("seed=") for override in shared):
        raise InputError("A sweep sets each run's seed. Choose them with sweep.seeds=[0,1,2].")
    base = load_config(experiment, shared)
    sweep = Sweep(base.wandb.group or path.stem, (base.run.dir or Path("runs/sweeps", path.stem)).expanduser(), [])
    for seed in dict.fromkeys(file.seeds):
        for variant in file.only or file.variants:
            check_name(variant, "A variant's name")
            try:
                config = load_config(experiment, [*shared, *_as_overrides(file.variants[variant]), f"seed={seed}"])
            except InputError as error:
                raise InputError(f"In the variant {variant}: {error}") from None
            config.variant, config.run.dir = variant, sweep.folder / variant / f"seed_{seed}"
            config.wandb.group, config.wandb.name = sweep.name, f"{variant}-{seed}"
            sweep.runs.append(config)
    if not sweep.runs:
        raise InputError(f"{path} has no variants or no seeds. Give it at least one of each.")
    return sweep


def _as_overrides(settings: Any) -> list[str]:
    if not isinstance(settings, dict | None):
        raise InputError(f"expected `key: value` settings, got {settings!r}.")
    return [
        f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in leaves(settings or {}).items()
    ]
