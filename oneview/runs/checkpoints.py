"""Writing checkpoints, and reopening a run from one."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from oneview import __version__
from oneview.config import Config, override_config, plain
from oneview.errors import InputError
from oneview.files import atomic
from oneview.lightning_modules.base import PaperModule
from oneview.papers import PAPERS

FORMAT_VERSION = 1


class CheckpointWriter(TorchCheckpointIO):
    """Adds the format version and the settings, and never leaves half a file."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.header = {"format": FORMAT_VERSION, "version": __version__, "config": plain(config)}

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint | {"oneview": self.header}, file)


def save_weights(module: LightningModule, config: Config, folder: Path) -> None:
    """The checkpoint of a run folder that has no training behind it."""
    checkpoint = {"state_dict": module.state_dict(), "pytorch-lightning_version": lightning.__version__}
    CheckpointWriter(config).save_checkpoint(checkpoint, folder / "checkpoints/best.ckpt")


class Checkpoints(Callback):
    """Keeps `last.ckpt`, and `best.ckpt` by the validation score. Test data never picks a checkpoint.

    With no validation data, as in Pix3D, the best weights are the last.
    """

    def __init__(self, folder: Path, every_steps: int, score: str | None) -> None:
        self.last, self.best = folder / "checkpoints/last.ckpt", folder / "checkpoints/best.ckpt"
        self.every_steps, self.score = every_steps, f"val/{score}"
        self.best_score, self.saved_step, self.validated_step = -math.inf, 0, 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step >= self.saved_step + self.every_steps:
            self._save_last(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.validated_step = trainer.global_step
        if self.score in trainer.callback_metrics and trainer.callback_metrics[self.score] >= self.best_score:
            self.best_score = float(trainer.callback_metrics[self.score])
            trainer.save_checkpoint(self.best, weights_only=True)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save_last(trainer)
        if self.best_score == -math.inf:
            trainer.save_checkpoint(self.best, weights_only=True)

    def _save_last(self, trainer: Trainer) -> None:
        self.saved_step = trainer.global_step
        trainer.save_checkpoint(self.last, weights_only=False)


def find_checkpoint(run: Path) -> Path:
    """`run` itself if it is a file, else its best checkpoint, or its last if it stopped before it had a best."""
    for path in (run, run / "checkpoints/best.ckpt", run / "checkpoints/last.ckpt"):
        if path.is_file():
            return path
    raise InputError(f"{run} has no checkpoint. Give a run folder, such as runs/meshrcnn_demo/0001, or a .ckpt file.")


def load_run(run: str | Path, overrides: Sequence[str] = ()) -> tuple[PaperModule, Config]:
    """The trained module, on the CPU and in evaluation mode, and its settings. No pickled code is run."""
    path = find_checkpoint(Path(run).expanduser())
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        header, weights = checkpoint["oneview"], checkpoint["state_dict"]
    except Exception:  # a damaged or foreign file fails in many ways
        raise InputError(f"{path} is damaged, or is not a oneview checkpoint. Try the run's other one.") from None
    if header["format"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by the newer oneview {header['version']}. Upgrade to open it.")
    config = override_config(header["config"], overrides)
    module = PAPERS[config.paper].module(config.model, config.data)
    try:
        module.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"The weights in {path} do not fit the model that these overrides make. Drop them.") from None
    return module.eval(), config
