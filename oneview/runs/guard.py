"""Skips a step whose loss or gradient is not finite, says why, and stops a run that keeps doing that."""

from typing import Any, NamedTuple, cast

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.lightning_modules.base import PaperModule
from oneview.terminal import say

_WINDOW = 100  # steps
_MOST_SKIPS = 10  # in that window
_SCALER_SKIPS = 20  # more, as float16 finds its loss scale by overflowing
STEPS_BETWEEN_REPORTS = {"cpu": 1, "cuda": 20}  # a GPU skips by itself, and asking whether it did makes it wait

_BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm


class _Batch(NamedTuple):
    epoch: int
    number: int  # in that epoch
    terms: dict[str, Tensor]  # of its loss


class _Step(NamedTuple):
    number: int
    was_skipped: Tensor
    batches: list[_Batch]


class Guard(Callback):
    def __init__(self, data: DataModule) -> None:
        self.data = data
        self.batches: list[_Batch] = []  # of the step under way
        self.unreported: list[_Step] = []
        self.skipped: list[int] = []  # the steps in the window that were

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Find batch norm's statistics, which change in the forward pass and so have to be put back."""
        buffers = [
            buffer for layer in module.modules() if isinstance(layer, _BATCH_NORMS) for buffer in layer.buffers()
        ]
        dtypes = {buffer.dtype for buffer in buffers}
        self.groups = [[buffer for buffer in buffers if buffer.dtype == dtype] for dtype in dtypes]

    def _statistics(self) -> list[Tensor]:
        return [torch.cat([buffer.reshape(-1) for buffer in group]) for group in self.groups]

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        self.batch_number = index
        if not self.batches:
            self.statistics_before = self._statistics()

    def on_before_backward(self, trainer: Trainer, module: LightningModule, loss: Tensor) -> None:
        self.batches.append(_Batch(trainer.current_epoch, self.batch_number, cast(PaperModule, module).latest_terms))

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Any) -> None:
        """Decide whether to skip. The ranks have shared their gradients by now, so they all decide alike."""
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in module.parameters() if weight.grad is not None])
        cast(PaperModule, module).gradient_norm = norm  # for clipping
        skip = ~norm.isfinite()
        if optimizer.defaults.get("fused"):  # under float16 it is not, and the loss scaler does the skipping
            optimizer.found_inf = skip.float()
        for group, before, after in zip(self.groups, self.statistics_before, self._statistics(), strict=True):
            kept = torch.where(skip, before, after).split([buffer.numel() for buffer in group])
            torch._foreach_copy_(group, list(map(Tensor.view_as, kept, group, strict=True)))

        self.unreported.append(_Step(trainer.global_step, skip, self.batches))
        self.batches = []
        if len(self.unreported) >= STEPS_BETWEEN_REPORTS[module.device.type]:
            self._report(trainer)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._report(trainer)

    def _report(self, trainer: Trainer) -> None:
        most_skips = _MOST_SKIPS + _SCALER_SKIPS if trainer.precision == "16-mixed" else _MOST_SKIPS
        skipped_steps = [step for step in self.unreported if step.was_skipped]
        self.unreported = []
        for step in skipped_steps:
            self.skipped = [earlier for earlier in self.skipped if earlier > step.number - _WINDOW] + [step.number]
            if len(self.skipped) >= most_skips:
                raise InputError(
                    f"Training diverged: {len(self.skipped)} of the last {_WINDOW} steps were skipped. At step "
                    f"{step.number} {self._cause(step)}. Check those samples, lower model.optimizer.lr, or set "
                    "trainer.precision=32-true."
                )
            say(f"Skipping step {step.number}, as {self._cause(step)}")

    def _cause(self, step: _Step) -> str:
        for batch in step.batches:
            if names := [name for name, term in batch.terms.items() if not term.isfinite()]:
                samples = self.data.batch_names(batch.epoch, batch.number)
                return f"the {' and '.join(names)} loss is not finite, on {', '.join(samples)}"
        return "a gradient is not finite"
