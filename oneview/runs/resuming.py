"""Saves a run as it goes and when it is told to stop, so that it continues exactly."""

import math
import signal
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer

from oneview.datamodules.base import DataModule
from oneview.datamodules.parallel import STOP_SIGNALS
from oneview.errors import StoppedError
from oneview.runs.history import History
from oneview.runs.lightning_internals import recount_batches, validates_after_this_batch
from oneview.terminal import say

LAST = "checkpoints/last.ckpt"
BEST = "checkpoints/best.ckpt"
_STEPS_BETWEEN_VOTES = 5  # asking the other ranks whether to stop makes a GPU wait


class SeedEachBatch(Callback):
    """Makes a batch's random numbers depend on nothing that came before, so that no generator has to be saved."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        accumulated = trainer.accumulate_grad_batches
        batch_in_run = trainer.global_step * accumulated + index % accumulated
        torch.manual_seed(np.random.SeedSequence([self.seed, trainer.global_rank, batch_in_run]).generate_state(1)[0])


class StopScoringAtOnce(Callback):
    """Stops on a signal while scoring, when there is nothing to save. Lightning would take SIGTERM as a success."""

    def on_test_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            for number in STOP_SIGNALS:
                signal.signal(number, self._on_signal)

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.on_test_start(trainer, module)

    def _on_signal(self, *_: object) -> None:
        raise StoppedError("Stopped while scoring. With the same run.dir, training goes straight back to that.")


class Checkpoints(Callback):
    """Keeps `last.ckpt`, and `best.ckpt` by the validation score. Test data never picks a checkpoint.

    With no validation data, as in Pix3D, the best weights are the last. Lightning's `ModelCheckpoint` would not do: it
    forgets the best score when a run's folder has moved, keeps the first of equal scores, and cannot save on a signal.
    """

    def __init__(self, folder: Path, every_steps: int, score: str | None, data: DataModule) -> None:
        self.data = data
        self.folder = folder
        self.last = folder / LAST
        self.best = folder / BEST
        self.every_steps = every_steps
        self.score = f"val/{score}"
        self.best_score = -math.inf
        self.saved_step = 0
        self.validated_step = 0
        self.signalled = False  # on this rank
        self.stopping = False  # as all ranks have agreed

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best_score", "saved_step", "validated_step")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self.state_dict()})

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self.data.single_epoch:
            self.data.steps_taken = checkpoint["global_step"]  # Lightning builds the loader before it restores this
            recount_batches(checkpoint, trainer.accumulate_grad_batches)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.global_step and trainer.is_global_zero:
            say(f"Continuing from step {trainer.global_step}")
        for history in _histories(trainer):
            history.rewind(trainer.global_step)
        for number in STOP_SIGNALS:  # Lightning puts the earlier handlers back
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        if self.signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signalled = True

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        self.step_at_batch_start = trainer.global_step
        if trainer.global_step == self.saved_step:  # the saved step's row has only now been logged
            for history in _histories(trainer):
                history.flush()
        if self.stopping:
            raise StoppedError(
                f"Stopped at step {self.saved_step}. To continue, run it again with run.dir={self.folder}"
            )

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, out: Any, batch: Any, index: int) -> None:
        if trainer.global_step == self.step_at_batch_start:  # gradients are still being accumulated
            return
        if trainer.world_size == 1 or trainer.global_step % _STEPS_BETWEEN_VOTES == 0:
            self.stopping = trainer.strategy.reduce_boolean_decision(self.signalled, all=False)
        # Lightning would skip a validation that a checkpoint came just before, so that is saved after it instead.
        is_due = self.stopping or trainer.global_step >= self.saved_step + self.every_steps
        if is_due and not (self.data.has_validation and validates_after_this_batch(trainer)):
            self._save_last(trainer)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        self.validated_step = trainer.global_step
        if self.score in trainer.callback_metrics and trainer.callback_metrics[self.score] >= self.best_score:
            self.best_score = float(trainer.callback_metrics[self.score])
            trainer.save_checkpoint(self.best, weights_only=True)
        if trainer.state.fn == "fit":
            self._save_last(trainer)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.saved_step < trainer.global_step:
            self._save_last(trainer)

    def _save_last(self, trainer: Trainer) -> None:
        self.saved_step = trainer.global_step
        for history in _histories(trainer):
            history.flush()
        trainer.save_checkpoint(self.last, weights_only=False)


def _histories(trainer: Trainer) -> list[History]:
    return [logger for logger in trainer.loggers if isinstance(logger, History)]
