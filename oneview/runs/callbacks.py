"""Pictures and progress during a run."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import torch
import wandb
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, RichProgressBar

from oneview.datamodules.base import DataModule
from oneview.files import atomic
from oneview.lightning_modules.base import PaperModule
from oneview.media.video import SLOW_FRAMES_PER_SECOND, write_gif
from oneview.meshes.files import for_viewers, write_mesh
from oneview.terminal import console, say


class Pictures(Callback):
    """Draws the same few samples into `media/step_<step>/` as training goes, and `media/final/` after scoring."""

    def __init__(self, folder: Path, every_steps: int, data: DataModule, run: wandb.Run | None) -> None:
        self.folder, self.every_steps, self.data, self.run = folder / "media", every_steps, data, run

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.drawn_step = trainer.global_step - trainer.global_step % self.every_steps

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.global_step >= self.drawn_step + self.every_steps:
            self.drawn_step = trainer.global_step
            module.eval()
            self._draw(trainer, cast(PaperModule, module), f"step_{trainer.global_step:06}")
            module.train()

    def on_test_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._draw(trainer, cast(PaperModule, module), "final")

    @torch.no_grad()
    def _draw(self, trainer: Trainer, module: PaperModule, name: str) -> None:
        media = module.draw(trainer.strategy.batch_to_device(self.data.preview_batch()))
        for key, picture in media.pictures.items():
            with atomic(self.folder / name / f"{key}.png") as partial:
                picture.save(partial)
        for key, mesh in media.meshes.items():
            write_mesh(self.folder / name / f"{key}.glb", for_viewers(mesh))
        for key, frames in media.animations.items():
            write_gif(self.folder / name / f"{key}.gif", frames, SLOW_FRAMES_PER_SECOND)
        if self.run:
            logged: dict[str, Any] = {"trainer/global_step": trainer.global_step}
            logged |= {f"pictures/{key}": wandb.Image(str(self.folder / name / f"{key}.png")) for key in media.pictures}
            logged |= {f"meshes/{key}": wandb.Object3D(str(self.folder / name / f"{key}.glb")) for key in media.meshes}
            logged |= {
                f"animations/{key}": wandb.Video(str(self.folder / name / f"{key}.gif"), format="gif")
                for key in media.animations
            }
            self.run.log(logged)


class _TerminalProgress(RichProgressBar):
    def _get_train_description(self, current_epoch: int) -> str:
        return "Training"  # the whole run is one epoch

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        return dict(trainer.progress_bar_metrics)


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
        step, steps, now = trainer.global_step, trainer.max_steps, time.monotonic()
        if step > self.first_step and now - self.printed >= 60:
            self.printed, left = (
                now,
                timedelta(seconds=round((now - self.started) / (step - self.first_step) * (steps - step))),
            )
            say(f"Step {step} of {steps}: loss {trainer.progress_bar_metrics['train/loss']:.3f}, about {left} left")

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.score in trainer.callback_metrics:
            say(f"{self.score} {trainer.callback_metrics[self.score]:.1f}")


def progress_callback(score: str | None) -> ProgressBar:
    return _TerminalProgress() if console.is_terminal else _LogProgress(score)
