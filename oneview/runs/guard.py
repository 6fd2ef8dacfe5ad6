"""Skips a step whose loss or gradient is not finite, says why, and stops a run that keeps doing that."""

from typing import Any, cast

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.lightning_modules.base import PaperModule
from oneview.terminal import say

_WINDOW, _MOST_SKIPS = 100, 10  # steps
_SCALER_SKIPS = 20  # more, as float16 finds its loss scale by overflowing
STEPS_BETWEEN_REPORTS = {"cpu": 1, "cuda": 20}  # a GPU skips by itself, and asking whether it did makes it wait

Batches = list[tuple[int, dict[str, Tensor]]]  # of a step: each one's index and loss terms


class Guard(Callback):
    def __init__(self, data: DataModule) -> None:
        self.data, self.skipped = data, list[int]()
        self.batches: Batches = []
        self.unreported: list[tuple[int, Tensor, Batches]] = []  # steps, and whether each was skipped

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        saved = module.state_dict()
        buffers = [buffer for name, buffer in module.named_buffers() if name in saved]
        self.groups = [[own for own in buffers if own.dtype == kind] for kind in {buffer.dtype for buffer in buffers}]

    def _statistics(self) -> list[Tensor]:
        return [torch.cat([buffer.reshape(-1) for buffer in group]) for group in self.groups]

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        self.index = index
        if not self.batches:  # batch norm's statistics change in the forward pass
            self.before = self._statistics()

    def on_before_backward(self, trainer: Trainer, module: LightningModule, loss: Tensor) -> None:
        self.batches.append((self.index, cast(PaperModule, module).latest_terms))

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Any) -> None:
        """The ranks have shared their gradients by now, so they all decide alike."""
        bad = ~torch.nn.utils.get_total_norm([p.grad for p in module.parameters() if p.grad is not None]).isfinite()
        if optimizer.defaults["fused"]:  # under float16 it is not, and the loss scaler does the skipping
            optimizer.found_inf = bad.float()
        for group, before, after in zip(self.groups, self.before, self._statistics(), strict=True):
            kept = before.where(bad, after).split([buffer.numel() for buffer in group])
            torch._foreach_copy_(group, list(map(Tensor.view_as, kept, group)))
        self.unreported.append((trainer.global_step, bad, self.batches))
        self.batches = []
        if len(self.unreported) >= STEPS_BETWEEN_REPORTS[module.device.type]:
            self._report(trainer)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._report(trainer)

    def _report(self, trainer: Trainer) -> None:
        steps, self.unreported = self.unreported, []
        for step, _, batches in (own for own in steps if own[1]):
            cause = "a gradient is not finite"
            for index, terms in batches:
                if names := " and ".join(name for name, term in terms.items() if not term.isfinite()):
                    cause = f"the {names} loss is not finite, on {', '.join(self.data.batch_names(index))}"
            self.skipped = [earlier for earlier in self.skipped if earlier > step - _WINDOW] + [step]
            if len(self.skipped) >= _MOST_SKIPS + _SCALER_SKIPS * (trainer.precision == "16-mixed"):
                raise InputError(
                    f"Training diverged: {len(self.skipped)} of the last {_WINDOW} steps were skipped. At step {step} "
                    f"{cause}. Check those samples, lower model.optimizer.lr, or set trainer.precision=32-true."
                )
            say(f"Skipping step {step}, as {cause}")
