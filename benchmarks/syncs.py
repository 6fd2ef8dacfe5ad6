"""Counts the calls in a training step that would make the host wait for a GPU. It needs no GPU to do that."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from lightning import Callback
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from oneview.config import load_config
from oneview.runs import guard, train

# Their results are Python values, or have sizes that depend on the data.
_WAITING = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "nms"}


class _Operators(TorchDispatchMode):
    def __init__(self, counts: Counter) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        kwargs = kwargs or {}
        masked = (
            name.startswith("index")
            and isinstance(args[1], list)
            and any(getattr(i, "dtype", 0) == torch.bool for i in args[1])
        )
        unsized = name == "repeat_interleave" and "output_size" not in kwargs
        checked = name in ("draw_faces", "nearest_points") and args[-1]
        if name in _WAITING or masked or unsized or checked:
            self.counts[name] += 1
        return op(*args, **kwargs)


class _Copies(TorchFunctionMode):
    def __init__(self, counts: Counter) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        name = function.__name__
        kwargs = kwargs or {}
        if name in ("tolist", "numpy", "cpu", "new_tensor") or (name == "tensor" and "device" in kwargs):
            self.counts[name] += 1
        return function(*args, **kwargs)


@contextmanager
def _cudas_own_count(counts: Counter) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        yield
        torch.cuda.set_sync_debug_mode("default")
    counts.update("as CUDA reports them" for warning in caught if "called a synchronizing" in str(warning.message))


class _Watch(Callback):
    """Counts over the second step. The first also sets up the optimiser, and the third is logged."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.modes = ExitStack()

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        if trainer.global_step == 1:
            self.modes.enter_context(_Operators(self.counts))
            self.modes.enter_context(_Copies(self.counts))
            if trainer.strategy.root_device.type == "cuda":
                self.modes.enter_context(_cudas_own_count(self.counts))

    def on_train_batch_end(self, *_: Any) -> None:
        self.modes.close()


def count_syncs(experiment: str, overrides: Sequence[str]) -> Counter[str]:
    """Count a step's waits by the name of the call, through Lightning's own loop, the optimiser and the guard."""
    settings = ["trainer={max_steps: 3, log_every_n_steps: 3, limit_val_batches: 0, limit_test_batches: 1, devices: 1}"]
    watch = _Watch()
    with patch.dict(guard.STEPS_BETWEEN_REPORTS, cpu=guard.STEPS_BETWEEN_REPORTS["cuda"]):
        train(load_config(experiment, [*overrides, *settings]), [watch])
    return watch.counts
