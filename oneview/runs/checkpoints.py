"""Writing checkpoints, and reopening a run from one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning import LightningModule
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
        with atomic(Path(path), durable=True) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint | {"oneview": self.header}, file)
            except RuntimeError as error:  # PyTorch's writer hides a full disk behind its own error
                raise error.__context__ or error from None


def save_weights(module: LightningModule, config: Config, folder: Path) -> None:
    """The checkpoint of a run folder that has no training behind it."""
    checkpoint = {"state_dict": module.state_dict(), "pytorch-lightning_version": lightning.__version__}
    CheckpointWriter(config).save_checkpoint(checkpoint, folder / "checkpoints/best.ckpt")


def find_checkpoint(run: Path) -> Path:
    """`run` itself if it is a file, else its best checkpoint, or its last if it stopped before it had a best."""
    for path in (run, run / "checkpoints/best.ckpt", run / "checkpoints/last.ckpt"):
        if path.is_file():
            return path
    raise InputError(f"{run} has no checkpoint. Give a run folder, such as runs/meshrcnn_demo/0001, or a .ckpt file.")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """No pickled code is run."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        header, _ = checkpoint["oneview"], checkpoint["state_dict"]
        is_newer = header["format"] > FORMAT_VERSION
    except Exception:  # a damaged or foreign file fails in many ways
        raise InputError(f"{path} is damaged, or is not a oneview checkpoint. Try the run's other one.") from None
    if is_newer:
        raise InputError(f"{path} was written by the newer oneview {header['version']}. Upgrade to open it.")
    return checkpoint


def load_run(run: str | Path, overrides: Sequence[str] = ()) -> tuple[PaperModule, Config]:
    """The trained module, on the CPU and in evaluation mode, and its settings."""
    checkpoint = read_checkpoint(path := find_checkpoint(Path(run).expanduser()))
    config = override_config(checkpoint["oneview"]["config"], overrides)
    module = PAPERS[config.paper].module(config.model, config.data)
    try:
        module.load_state_dict(checkpoint["state_dict"])
    except RuntimeError:
        raise InputError(f"The weights in {path} do not fit the model that these overrides make. Drop them.") from None
    return module.eval(), config
