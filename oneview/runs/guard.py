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


class Guard(Callback):
    def __init__(self, data: DataModule) -> None:
        self.data, self.skipped = data, list[int]()
        self.batches: list[tuple[int, dict[str, Tensor]]] = []  # of this step: each one's index and loss terms

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        saved = module.state_dict()
        self.buffers = [buffer for name, buffer in module.named_buffers() if name in saved]
        self.before = [buffer.clone() for buffer in self.buffers]

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        self.index = index
        if not self.batches and self.buffers:  # batch norm's statistics change in the forward pass
            torch._foreach_copy_(self.before, self.buffers)

    def on_before_backward(self, trainer: Trainer, module: LightningModule, loss: Tensor) -> None:
        self.batches.append((self.index, cast(PaperModule, module).latest_terms))

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Any) -> None:
        """The ranks have shared their gradients by now, so they all decide alike."""
        batches, self.batches, step = self.batches, [], trainer.global_step
        if torch.nn.utils.get_total_norm([p.grad for p in module.parameters() if p.grad is not None]).isfinite():
            return
        module.zero_grad()  # an optimiser leaves a weight with no gradient alone, momentum and decay too
        if self.buffers:
            torch._foreach_copy_(self.buffers, self.before)
        cause = "a gradient is not finite"
        for index, terms in batches:
            if names := [name for name, term in terms.items() if not term.isfinite()]:
                cause = f"the {' and '.join(names)} loss is not finite, on {', '.join(self.data.batch_names(index))}"
        self.skipped = [earlier for earlier in self.skipped if earlier > step - _WINDOW] + [step]
        if len(self.skipped) >= _MOST_SKIPS + _SCALER_SKIPS * (trainer.precision == "16-mixed"):
            raise InputError(
                f"Training diverged: {len(self.skipped)} of the last {_WINDOW} steps were skipped. At step {step} "
                f"{cause}. Check those samples, lower model.optimizer.lr, or set trainer.precision=32-true."
            )
        say(f"Skipping step {step}, as {cause}")
