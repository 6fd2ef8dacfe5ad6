"""Writing checkpoints, and making a module from one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from oneview.checkpoints import find_checkpoint, read_checkpoint
from oneview.config import Config, override_config
from oneview.errors import InputError
from oneview.files import atomic
from oneview.lightning_modules.base import PaperModule
from oneview.papers import find_paper
from oneview.terminal import listing, say


class CheckpointWriter(TorchCheckpointIO):
    """Never leaves half a file."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path), durable=True) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # PyTorch's writer hides a full disk behind its own error
                raise error.__context__ or error from None


def build_module(config: Config) -> PaperModule:
    """Return an experiment's module, with fresh weights. Its checkpoints will hold all of `config`."""
    module = find_paper(config.paper).module(config.model, config.data)
    module.experiment = config
    return module


def save_weights(module: PaperModule, folder: Path) -> None:
    """Write the checkpoint of a run folder that has no training behind it."""
    checkpoint = {"state_dict": module.state_dict(), "pytorch-lightning_version": lightning.__version__}
    module.on_save_checkpoint(checkpoint)
    CheckpointWriter().save_checkpoint(checkpoint, folder / "checkpoints/best.ckpt")


def load_run(run: str | Path, overrides: Sequence[str] = ()) -> tuple[PaperModule, Config]:
    """Return the trained module, on the CPU and in evaluation mode, and its settings."""
    path = find_checkpoint(run)
    checkpoint = read_checkpoint(path)
    stored = checkpoint["oneview"]["config"]
    config = override_config(stored, overrides)
    config.data.check_reopened(stored["data"])
    module = build_module(config)
    try:
        module.load_state_dict(checkpoint["state_dict"])
    except RuntimeError:
        raise InputError(f"The weights in {path} do not fit the model that these overrides make. Drop them.") from None
    module.on_load_checkpoint(checkpoint)
    return module.eval(), config


def start_from_run(module: PaperModule, run: Path) -> None:
    """Give `module` those of another run's weights that fit it, and name the layers that they do not."""
    checkpoint = read_checkpoint(find_checkpoint(run))
    theirs = checkpoint["state_dict"]
    ours = module.state_dict()
    fresh = module.start_from(theirs, checkpoint["oneview"]["config"]["data"])
    if len(fresh) == len(ours):
        raise InputError(f"None of the weights of run.init_from={run} fit this model. Give a run of the same network.")
    module.remember_training(checkpoint)

    say(f"Starting from {run}: {len(ours) - len(fresh)} of {len(ours)} tensors fit.")
    reshaped = [name for name in fresh if name in theirs and theirs[name].shape != ours[name].shape]
    problems = [f"{name} is {list(ours[name].shape)}, not {list(theirs[name].shape)}" for name in reshaped]
    problems += [f"{layer} is not in that run" for layer in _layers(set(fresh) - set(reshaped), ours)]
    problems += [f"{layer} is only in that run" for layer in _layers(theirs.keys() - ours.keys(), theirs)]
    if problems:
        say(f"These did not:{listing(problems)}")


def _layers(names: set[str], weights: dict[str, Any]) -> list[str]:
    """Name the largest submodules whose `weights` are all among `names`."""

    def prefixes(name: str) -> list[str]:
        words = name.split(".")
        return [".".join(words[:length]) for length in range(1, len(words) + 1)]

    mixed = {prefix for name in weights.keys() - names for prefix in prefixes(name)}
    return sorted({next(prefix for prefix in prefixes(name) if prefix not in mixed) for name in names})
