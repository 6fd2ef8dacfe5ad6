"""Turns `trainer.*` into Lightning's Trainer."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import nn

from oneview.config import Config
from oneview.errors import InputError
from oneview.runs.checkpoints import CheckpointWriter


def is_first_rank() -> bool:
    return getattr(rank_zero_only, "rank", 0) == 0


def rank_count(trainer: Trainer) -> int:
    return trainer.num_devices * trainer.num_nodes  # `world_size` is 1 until the processes have started


def build_trainer(config: Config, loggers: Sequence[Logger] = (), callbacks: Sequence[Callback] = ()) -> Trainer:
    settings: dict[str, Any] = asdict(config.trainer) | {"max_steps": config.trainer.max_steps or 1, "max_epochs": 1}
    del settings["compile"]
    if settings["accelerator"] == "auto":  # Lightning would pick Apple's GPU, which the kernels do not run on
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    on_gpu = settings["accelerator"] != "cpu" and torch.cuda.is_available()
    if settings["precision"] == "auto":
        settings["precision"] = "bf16-mixed" if on_gpu and torch.cuda.get_device_capability()[0] >= 8 else "32-true"
    if settings["deterministic"] and on_gpu:
        settings["deterministic"] = "warn"  # CUDA has no repeatable gradient for `grid_sample`, and True would raise
    if settings.pop("fast_dev_run"):  # Lightning's own switch would also turn off the logs and checkpoints
        settings |= {"max_steps": 1, "limit_val_batches": 1, "limit_test_batches": 1, "log_every_n_steps": 1}
    settings["enable_progress_bar"] &= is_first_rank()
    # Lightning's own requeueing would keep a checkpoint in the working folder, and load it into any later run.
    slurm = [SLURMEnvironment(auto_requeue=False)] if _under_srun() else []
    try:
        trainer = Trainer(
            **settings,
            logger=list(loggers) or False,
            callbacks=list(callbacks),
            plugins=[CheckpointWriter(config), *slurm],
            enable_checkpointing=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Lightning refuses these trainer.* settings: {error}") from None
    _check_launcher(trainer)
    accumulated = config.data.accumulated_batches(rank_count(trainer), config.trainer.accumulate_grad_batches)
    # Lightning counts batches, and refuses an interval that is longer than the run or rounds to nothing.
    interval = config.trainer.val_check_interval
    steps = min(
        max(int(interval * trainer.max_steps) if isinstance(interval, float) else interval, 1), trainer.max_steps
    )
    trainer.accumulate_grad_batches, trainer.val_check_interval = accumulated, steps * accumulated
    return trainer


def _under_srun() -> bool:
    return SLURMEnvironment.detect() and not TorchElasticEnvironment.detect()


def _check_launcher(trainer: Trainer) -> None:
    """Otherwise the processes would wait for ones that never start, or each train alone."""
    if TorchElasticEnvironment.detect():
        wanted = {"WORLD_SIZE": rank_count(trainer), "LOCAL_WORLD_SIZE": trainer.num_devices}
    else:
        wanted = {"SLURM_NTASKS": rank_count(trainer), "SLURM_NNODES": trainer.num_nodes} if _under_srun() else {}
    if trainer.num_nodes > 1 and not wanted and "NODE_RANK" not in os.environ:
        raise InputError(f"trainer.num_nodes={trainer.num_nodes} needs a launcher. Add --slurm, or use torchrun.")
    for name, count in wanted.items():
        if (given := os.environ.get(name, str(count))) != str(count):
            raise InputError(
                f"The launcher set {name}={given}, but trainer.devices={trainer.num_devices} and trainer.num_nodes="
                f"{trainer.num_nodes} need {count}. Start one process for each device, or change those keys."
            )


def compile_networks(module: nn.Module) -> None:
    """In place, so that checkpoints keep their names. The rest of a step has shapes that change, and stays as it is."""
    for child in module.children():
        if isinstance(child, nn.Sequential):
            child.forward = torch.compile(child.forward)  # type: ignore[method-assign]
        else:
            compile_networks(child)


@contextmanager
def explaining_memory(config: Config) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "can't allocate memory" not in str(error):
            raise
        size = min(config.data.device_batch_size or config.data.batch_size, config.data.batch_size)
        raise InputError(
            f"Out of memory with up to {size} samples on a device. Lower data.device_batch_size, which keeps the "
            "recipe's global batch, and run it again with the same run.dir. At 1, lower the images' or model's size."
        ) from None
