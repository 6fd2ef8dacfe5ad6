"""Warns, while a run can still be stopped, that it is learning the wrong thing."""

from collections import deque
from statistics import fmean
from typing import Any, cast

from lightning import Callback, LightningModule, Trainer

from oneview.lightning_modules.base import PaperModule
from oneview.terminal import say

_STEPS_BETWEEN_READINGS = 20  # as each makes a GPU wait
_READINGS = 5  # that are averaged
_SETTLING_STEPS = 100  # in which a new network's signals mean little


class FailureWarnings(Callback):
    """Prints each of the module's `failures` the first time that it appears."""

    def __init__(self) -> None:
        self.readings: deque[dict[str, float]] = deque(maxlen=_READINGS)
        self.read_step = _SETTLING_STEPS
        self.named: set[str] = set()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        step = trainer.global_step
        if step % _STEPS_BETWEEN_READINGS or step <= self.read_step:
            return
        self.read_step = step
        logged = trainer.callback_metrics.items()
        self.readings.append({key.removeprefix("train/"): float(value) for key, value in logged if "train/" in key})
        if len(self.readings) < _READINGS:
            return

        always_logged = set.intersection(*map(set, self.readings))
        means = {name: fmean(reading[name] for reading in self.readings) for name in always_logged}
        for name, text in cast(PaperModule, module).failures(means).items():
            if name not in self.named:
                self.named.add(name)
                say(f"Warning at step {step}: {name}. {text}")
