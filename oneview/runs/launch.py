"""`oneview train` and `oneview eval`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
import wandb
from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from oneview.config import Config
from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.files import write_json
from oneview.lightning_modules.base import PaperModule
from oneview.papers import PAPERS
from oneview.runs.callbacks import Pictures, progress_callback
from oneview.runs.checkpoints import Checkpoints, CheckpointWriter, find_checkpoint, load_run, save_weights
from oneview.runs.folder import check_unused, create_run_folder, next_numbered_folder, write_config
from oneview.runs.memory import keep_freed_memory
from oneview.runs.tracking import start_wandb
from oneview.terminal import print_table, say


class Result(NamedTuple):
    folder: Path
    scores: dict[str, float]


def train(config: Config, callbacks: Sequence[Callback] = ()) -> Result:
    """Train an experiment in a new run folder, and score its best checkpoint."""
    if _is_first_rank():
        check_unused(config.run.dir, "run.dir")
    keep_freed_memory()
    paper = PAPERS[config.paper]
    # Whatever can be wrong with the settings, data or weights is found before there is a folder to leave behind.
    ranks = _ranks(_build_trainer(config))
    data = paper.datamodule(config.data, config.seed)
    seed_everything(config.seed, verbose=False)
    module = paper.module(config.model, config.data)
    data.prepare_data()
    data.check_ranks(ranks)
    if config.trainer.max_steps is None:
        steps = math.ceil(config.trainer.max_epochs * len(data.parts["train"]) / config.data.batch_size)
        config = replace(config, trainer=replace(config.trainer, max_steps=steps))
    module.load_initial_weights()
    torch.manual_seed(config.seed + getattr(rank_zero_only, "rank", 0))  # ranks sample different anchors and points

    folder = create_run_folder(config) if _is_first_rank() else Path()  # the other ranks write nothing
    checkpoints = Checkpoints(folder, config.run.checkpoint_every_steps, module.main_score)
    with _recording(config, folder, module, data, [checkpoints, *callbacks]) as (trainer, run):
        if next(module.parameters(), None) is None:  # a baseline with nothing to learn
            rank_zero_only(save_weights)(module, config, folder)
            return _score(trainer, module, data, folder, run)
        trainer.fit(module, datamodule=data)
        if data.has_validation and checkpoints.validated_step < trainer.global_step:
            trainer.validate(module, datamodule=data, verbose=False)
        best = trainer.strategy.broadcast(checkpoints.best.absolute())
        module.load_state_dict(torch.load(best, map_location="cpu", weights_only=True)["state_dict"])
        return _score(trainer, module, data, folder, run)


def evaluate(run: Path, overrides: Sequence[str] = ()) -> Result:
    """Score a run folder or checkpoint, in a new folder under the run's `evals/`. The run itself stays as it is."""
    checkpoint = find_checkpoint(run.expanduser())
    module, config = load_run(checkpoint, overrides)
    data = PAPERS[config.paper].datamodule(config.data, config.seed)
    data.check_ranks(_ranks(_build_trainer(config)))
    folder = Path()
    if _is_first_rank():
        if any(override.startswith("run.dir=") for override in overrides):
            check_unused(config.run.dir, "run.dir")
            folder = create_run_folder(config)
        else:
            home = checkpoint.parent.parent if checkpoint.parent.name == "checkpoints" else checkpoint.parent
            write_config(folder := next_numbered_folder(home / "evals"), config)
    with _recording(config, folder, module, data, []) as (trainer, tracked):
        return _score(trainer, module, data, folder, tracked)


def _is_first_rank() -> bool:
    return getattr(rank_zero_only, "rank", 0) == 0


def _ranks(trainer: Trainer) -> int:
    return trainer.num_devices * trainer.num_nodes  # `world_size` is 1 until the processes have started


def _build_trainer(config: Config, loggers: Sequence[Logger] = (), callbacks: Sequence[Callback] = ()) -> Trainer:
    settings: dict[str, Any] = asdict(config.trainer) | {"max_steps": config.trainer.max_steps or 1, "max_epochs": 1}
    if settings["accelerator"] == "auto":  # Lightning would pick Apple's GPU, which the kernels do not run on
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if settings["deterministic"] and settings["accelerator"] != "cpu":
        settings["deterministic"] = "warn"  # CUDA has no repeatable gradient for `grid_sample`, and True would raise
    if settings.pop("fast_dev_run"):  # Lightning's own switch would also turn off the logs and checkpoints
        settings |= {"max_steps": 1, "limit_val_batches": 1, "limit_test_batches": 1, "log_every_n_steps": 1}
    settings["enable_progress_bar"] &= _is_first_rank()
    try:
        trainer = Trainer(
            **settings,
            logger=list(loggers) or False,
            callbacks=list(callbacks),
            plugins=CheckpointWriter(config),
            enable_checkpointing=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Lightning refuses these trainer.* settings: {error}") from None
    trainer.accumulate_grad_batches = config.data.accumulated_batches(
        _ranks(trainer), config.trainer.accumulate_grad_batches
    )
    # Lightning refuses an interval that is longer than the run or rounds to nothing.
    batches, interval = trainer.max_steps * trainer.accumulate_grad_batches, config.trainer.val_check_interval
    trainer.val_check_interval = min(
        max(int(interval * batches) if isinstance(interval, float) else interval, 1), batches
    )
    return trainer


@contextmanager
def _recording(
    config: Config, folder: Path, module: PaperModule, data: DataModule, callbacks: list[Callback]
) -> Iterator[tuple[Trainer, wandb.Run | None]]:
    """A Trainer that records into `folder` and W&B."""
    run, loggers = None, list[Logger]()
    if _is_first_rank():
        say(f"Writing to {folder}")
        run = start_wandb(config, folder, "train" if callbacks else "eval")
        loggers.append(CSVLogger(folder, name="", version=""))
        callbacks = [*callbacks, LearningRateMonitor(), Pictures(folder, config.run.pictures_every_steps, data, run)]
        if run:
            run.define_metric("*", step_metric="trainer/global_step")
            loggers.append(WandbLogger(experiment=run, save_dir=folder))
        if config.trainer.enable_progress_bar:
            callbacks.append(progress_callback(module.main_score))
    failed = True
    try:
        yield _build_trainer(config, loggers, callbacks), run
        failed = False
    finally:
        if run:
            run.finish(exit_code=int(failed))


def _score(trainer: Trainer, module: PaperModule, data: DataModule, folder: Path, run: wandb.Run | None) -> Result:
    logged = trainer.test(module, datamodule=data, verbose=False)[0]
    scores = {name.removeprefix("test/"): value for name, value in logged.items()}
    provenance = data.provenance(scores)
    scores |= provenance.facts
    if trainer.is_global_zero:
        write_json(folder / "scores.json", scores, indent=2)
        if run:
            run.summary.update(scores | {"scored_on": provenance.description})
        say(f"\nScores on {provenance.description}")
        for table in module.tabulate(scores):
            print_table(table)
        say(f"\nScores: {folder / 'scores.json'}\nPictures and meshes: {folder / 'media/final'}")
    return Result(folder, scores)
