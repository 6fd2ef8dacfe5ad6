"""Turns `trainer.*` into Lightning's Trainer."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from oneview.config import Config
from oneview.config.schema import TrainerConfig
from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.runs.checkpoints import CheckpointWriter
from oneview.runs.devices import device_type
from oneview.runs.launchers import check_launcher, cluster_environment
from oneview.runs.lightning_internals import is_first_rank, restore_loggers, set_accumulation
from oneview.runs.precision import precision_plugin


def rank_count(trainer: Trainer) -> int:
    return trainer.num_devices * trainer.num_nodes  # `world_size` is 1 until the processes have started


def build_trainer(config: Config, loggers: Sequence[Logger] = (), callbacks: Sequence[Callback] = ()) -> Trainer:
    device = device_type(config.trainer)
    plugins: list[Any] = [CheckpointWriter(), precision_plugin(config.trainer.precision, device), cluster_environment()]
    try:
        trainer = Trainer(
            **_trainer_arguments(config.trainer, device),
            logger=list(loggers) or False,
            callbacks=list(callbacks),
            plugins=[plugin for plugin in plugins if plugin is not None],
            enable_checkpointing=False,
        )
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Lightning refuses these trainer.* settings: {error}") from None
    restore_loggers(trainer, loggers)
    check_launcher(trainer)
    accumulated = config.data.accumulated_batches(rank_count(trainer), config.trainer.accumulate_grad_batches)
    set_accumulation(trainer, accumulated, _steps_between_validations(config.trainer))
    return trainer


def _trainer_arguments(config: TrainerConfig, device: str) -> dict[str, Any]:
    arguments = asdict(config)
    del arguments["precision"]  # a plugin has it
    del arguments["compile"], arguments["val_check_interval"]  # the second waits for the number of devices

    # The run's length is always given in steps, which `steps_of_epochs` works out if it has to.
    arguments["max_steps"] = config.max_steps or 1
    arguments["max_epochs"] = -1 if config.has_real_epochs else 1
    if not config.has_real_epochs:
        arguments["check_val_every_n_epoch"] = 1
    if config.fast_dev_run or arguments["max_steps"] < config.log_every_n_steps:
        arguments["log_every_n_steps"] = 1
    arguments["enable_progress_bar"] = config.enable_progress_bar and is_first_rank()

    if config.accelerator == "auto":  # Lightning would pick Apple's GPU, which the kernels do not run on
        arguments["accelerator"] = device
    if config.deterministic and device == "cuda":
        arguments["deterministic"] = "warn"  # CUDA has no repeatable gradient for `grid_sample`, and True would raise
    return arguments


def _steps_between_validations(config: TrainerConfig) -> int | None:
    """Return None if validation follows the epochs. Lightning refuses 0, and an interval longer than the run."""
    if config.fast_dev_run or config.check_val_every_n_epoch:
        return None
    steps = config.max_steps or 1
    interval = config.val_check_interval
    if isinstance(interval, float):
        interval = int(interval * steps)
    return min(max(interval, 1), steps)


def steps_of_epochs(config: Config, samples: int, trainer: Trainer) -> int:
    """Return the optimiser steps that `trainer.max_epochs` passes over this many samples take."""
    steps = samples / config.data.batch_size
    if not config.trainer.has_real_epochs:
        return math.ceil(config.trainer.max_epochs * steps)
    batches = math.ceil(steps * trainer.accumulate_grad_batches)
    limit = config.trainer.overfit_batches or config.trainer.limit_train_batches or 1.0
    batches = max(int(batches * limit), 1) if isinstance(limit, float) else min(batches, limit)
    return config.trainer.max_epochs * math.ceil(batches / trainer.accumulate_grad_batches)


def check_enough_samples(config: Config, data: DataModule, trainer: Trainer) -> None:
    """Refuse to leave a rank with nothing to score. Lightning would skip it, and the others would wait for ever."""
    ranks = rank_count(trainer)
    limits = {"val": config.trainer.limit_val_batches, "test": config.trainer.limit_test_batches}
    if "train" in data.parts:
        batches = math.ceil(len(data.parts["train"]) / config.data.batch_size * trainer.accumulate_grad_batches)
        for key in ("overfit_batches", "limit_train_batches"):
            share = getattr(config.trainer, key)
            if share and batches * share < 1:
                raise InputError(f"trainer.{key}={share} leaves none of the {batches} batches. Give a whole number.")
    for split in [split for split in limits if split in data.parts]:
        samples = len(data.parts[split])
        if samples < ranks:
            raise InputError(f"The {split} part has {samples} samples for {ranks} devices. Lower trainer.devices.")
        if 0 < limits[split] < 1 and len(data.loader(split)) // ranks * limits[split] < 1:
            raise InputError(
                f"trainer.limit_{split}_batches={limits[split]} leaves no {split} batch. Give a whole number."
            )


@contextmanager
def explaining_memory(config: Config) -> Iterator[None]:
    """Turn running out of memory into a message that names the cure."""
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
