"""Reads a sweep: named variants of one experiment, times seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from oneview import experiments
from oneview.config.loader import check_name, load_settings, merge_experiment
from oneview.config.schema import Config
from oneview.config.text import Tree, escaped, nested, parse_overrides, read_yaml
from oneview.errors import InputError
from oneview.settings import require_known


@dataclass
class _SweepFile:
    experiment: str = MISSING
    seeds: list[int] = field(default_factory=lambda: [0])
    settings: dict[str, Any] = field(default_factory=dict)  # for every variant
    variants: dict[str, dict[str, Any] | None] = MISSING
    only: list[str] = field(default_factory=list)  # run just these variants


@dataclass
class Sweep:
    name: str
    folder: Path
    runs: list[Config]  # every variant's first seed comes first, so that a table exists early


def load_sweep(name: str, overrides: Sequence[str] = ()) -> Sweep:
    """Return the runs of a shipped sweep's name or a YAML path.

    Overrides that start with `sweep.` change the file's keys. The rest go to every run, beneath its variant.
    A variant that sets `seed` is run once, with that seed.
    """
    path = experiments.sweeps().get(name) or Path(name).expanduser()
    if not path.is_file():
        require_known("sweep", name, experiments.sweeps())
    for_sweep = [override.removeprefix("sweep.") for override in overrides if override.startswith("sweep.")]
    for_runs = [override for override in overrides if not override.startswith("sweep.")]

    content = read_yaml(path)
    # References in these are to a run's keys, so they are resolved with each run.
    content |= escaped({key: content[key] for key in ("settings", "variants") if key in content})
    file = load_settings(_SweepFile, for_sweep, content)
    for variant in file.only:
        require_known("variant", variant, file.variants)
    beside = path.parent / file.experiment
    experiment = str(beside) if beside.is_file() else file.experiment

    shared = [nested(file.settings), *parse_overrides(for_runs)]
    if any("seed" in layer for layer in shared):
        raise InputError("A sweep sets each run's seed. Choose them with sweep.seeds=[0,1,2].")
    base = merge_experiment(experiment, shared)
    group = base.wandb.group or path.stem
    folder = (base.run.dir or Path("runs/sweeps", path.stem)).expanduser()

    runs = dict[Path, Config]()
    for seed in file.seeds:
        for variant in file.only or file.variants:
            config = _load_variant(experiment, variant, [*shared, {"seed": seed}, nested(file.variants[variant] or {})])
            if config.run.dir != base.run.dir:
                raise InputError(f"In the variant {variant}: a sweep sets each run's folder. Leave run.dir out.")
            config.run.dir = folder / variant / f"seed_{config.seed}"
            config.wandb.group = group
            config.wandb.name = f"{variant}-{config.seed}"
            runs.setdefault(config.run.dir, config)
    if not runs:
        raise InputError(f"{path} has no variants or no seeds. Give it at least one of each.")
    return Sweep(group, folder, list(runs.values()))


def _load_variant(experiment: str, variant: str, changes: list[Tree]) -> Config:
    check_name(variant, "A variant's name")
    try:
        config = merge_experiment(experiment, changes)
    except InputError as error:
        raise InputError(f"In the variant {variant}: {error}") from None
    config.variant = variant
    return config
