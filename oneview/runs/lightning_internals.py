"""All that depends on parts of Lightning which it does not document.

`pyproject.toml` bounds Lightning's version for this file's sake, and `test_lightning_internals.py` checks each part.
"""

from collections.abc import Sequence
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import RichProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only


def is_first_rank() -> bool:
    """Say whether this is global rank 0, which Lightning reads from the environment before there is a Trainer."""
    return getattr(rank_zero_only, "rank", 0) == 0


def set_accumulation(trainer: Trainer, batches_per_step: int, steps_between_validations: int | None) -> None:
    """Set what depends on the number of devices, which only a finished Trainer can tell."""
    trainer.accumulate_grad_batches = batches_per_step
    if steps_between_validations:
        trainer.val_check_interval = steps_between_validations * batches_per_step  # Lightning counts batches


def restore_loggers(trainer: Trainer, loggers: Sequence[Logger]) -> None:
    """Put back the loggers that `fast_dev_run` replaces with a dummy, so that it too leaves a whole run folder."""
    trainer.loggers = list(loggers)


def validates_after_this_batch(trainer: Trainer) -> bool:
    """Say, in `on_train_batch_end`, whether a regular validation comes next, given that there is data for one."""
    if not trainer.enable_validation or not trainer.val_check_batch:
        return False
    loop = trainer.fit_loop.epoch_loop
    if trainer.check_val_every_n_epoch is None:
        return (loop.total_batch_idx + 1) % trainer.val_check_batch == 0
    is_its_epoch = (trainer.current_epoch + 1) % trainer.check_val_every_n_epoch == 0
    return is_its_epoch and (loop.batch_idx + 1) % trainer.val_check_batch == 0


def recount_batches(checkpoint: dict[str, Any], batches_per_step: int) -> None:
    """Rewrite the count of batches in a one-epoch run's checkpoint, as on other devices a step has more or fewer."""
    progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
    change = checkpoint["global_step"] * batches_per_step - progress["total"]["ready"]
    for scope in ("total", "current"):
        progress[scope] = {name: count + change for name, count in progress[scope].items()}


class RunProgressBar(RichProgressBar):
    """Does not call a run that is a single epoch "Epoch 0/0"."""

    def _get_train_description(self, current_epoch: int) -> str:
        return "Training" if self.trainer.max_epochs == 1 else super()._get_train_description(current_epoch)
