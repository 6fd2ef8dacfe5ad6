"""Pictures, progress and the choice of kernels during a run."""

import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import torch
import wandb
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar

from oneview.datamodules.base import DataModule
from oneview.files import atomic
from oneview.kernels.support.interop import Backend, use_backend
from oneview.lightning_modules.base import PaperModule
from oneview.media.animations import SLOW_FRAMES_PER_SECOND, write_gif
from oneview.meshes.export import for_viewers, write_mesh
from oneview.runs.lightning_internals import RunProgressBar
from oneview.runs.tracking import Tracker
from oneview.terminal import console, say

_STEPS_BETWEEN_LOOKS = 20  # at the loss, for the progress bar


class Pictures(Callback):
    """Draws the same few samples into `media/step_<step>/` as training goes, and `media/final/` after scoring."""

    def __init__(self, folder: Path, every_steps: int, data: DataModule, tracker: Tracker | None) -> None:
        self.folder = folder / "media"
        self.every_steps = every_steps
        self.data = data
        self.tracker = tracker

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.drawn_step = trainer.global_step - trainer.global_step % self.every_steps

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step >= self.drawn_step + self.every_steps:
            self.drawn_step = trainer.global_step
            modes = {layer: layer.training for layer in module.modules()}
            module.eval()
            self._draw(trainer, cast(PaperModule, module), f"step_{trainer.global_step:06}")
            for layer, was_training in modes.items():
                layer.training = was_training

    def on_test_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._draw(trainer, cast(PaperModule, module), "final")

    @torch.no_grad()
    def _draw(self, trainer: Trainer, module: PaperModule, name: str) -> None:
        media = module.draw(trainer.strategy.batch_to_device(self.data.preview_batch()))
        logged = {}
        for key, picture in media.pictures.items():
            logged[f"pictures/{key}"] = path = self.folder / name / f"{key}.png"
            with atomic(path) as partial:
                picture.save(partial)
        for key, mesh in media.meshes.items():
            logged[f"meshes/{key}"] = path = self.folder / name / f"{key}.glb"
            write_mesh(path, for_viewers(mesh))
        for key, frames in media.animations.items():
            logged[f"animations/{key}"] = path = self.folder / name / f"{key}.gif"
            write_gif(path, frames, SLOW_FRAMES_PER_SECOND)
        if self.tracker:
            step = {"trainer/global_step": trainer.global_step}
            self.tracker.attempt(lambda run: run.log({key: _for_wandb(path) for key, path in logged.items()} | step))


def _for_wandb(path: Path) -> Any:
    if path.suffix == ".gif":
        return wandb.Video(str(path), format="gif")
    return wandb.Object3D(str(path)) if path.suffix == ".glb" else wandb.Image(str(path))


class StepBackend(Callback):
    """Only the steps run on `kernels.backend`. Preparing data and drawing pictures are no part of the comparison."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._enter()  # to find out now if it is missing
        self._leave()

    def _enter(self, *_: Any, **__: Any) -> None:
        use_backend(self.backend)

    def _leave(self, *_: Any, **__: Any) -> None:
        use_backend("oneview")

    on_train_batch_start = on_validation_batch_start = on_test_batch_start = _enter
    on_train_batch_end = on_validation_batch_end = on_test_batch_end = on_exception = _leave


def _latest_loss(module: LightningModule) -> float:
    """Read the loss. That makes a GPU wait, so the bars do that only now and then."""
    return float(sum(cast(PaperModule, module).latest_terms.values()))


class _TerminalProgress(RunProgressBar):
    shown: Mapping[str, float] = {}

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        if trainer.global_step % _STEPS_BETWEEN_LOOKS == 0 and hasattr(pl_module, "latest_terms"):
            self.shown = {"loss": _latest_loss(pl_module)}
        return dict(self.shown)


class _LogProgress(ProgressBar):
    """A line a minute, for log files, where a bar cannot redraw itself."""

    def __init__(self, score: str | None) -> None:
        super().__init__()
        self.score = f"val/{score}"

    def disable(self) -> None:
        """Lightning calls this on all ranks but the first, which are never given this callback."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.started = self.printed = time.monotonic()
        self.first_step = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        step = trainer.global_step
        steps = trainer.max_steps
        now = time.monotonic()
        if step > self.first_step and now - self.printed >= 60:
            self.printed = now
            pace = (now - self.started) / (step - self.first_step)
            left = timedelta(seconds=round(pace * (steps - step)))
            say(f"Step {step} of {steps}: loss {_latest_loss(module):.3f}, about {left} left")

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.score in trainer.callback_metrics:
            say(f"{self.score} {trainer.callback_metrics[self.score]:.1f}")


def progress_callback(score: str | None) -> ProgressBar:
    return _TerminalProgress() if console.is_terminal else _LogProgress(score)
