"""A Trainer that records into a run folder and W&B, for both training and scoring."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import wandb
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.loggers import Logger, WandbLogger

from oneview.config import Config
from oneview.datamodules.base import DataModule
from oneview.errors import StoppedError
from oneview.lightning_modules.base import PaperModule
from oneview.runs.callbacks import Pictures, progress_callback
from oneview.runs.data_record import describe_data
from oneview.runs.folder import claimed_folder, record_start
from oneview.runs.history import History
from oneview.runs.lightning_internals import is_first_rank
from oneview.runs.resuming import StopScoringAtOnce
from oneview.runs.tracking import start_wandb
from oneview.runs.trainer import build_trainer, explaining_memory
from oneview.terminal import say


class Recording(NamedTuple):
    folder: Path
    trainer: Trainer
    wandb_run: wandb.Run | None  # None on the other ranks, or if W&B is disabled


@contextmanager
def run_folder(config: Config, asked: dict[str, Any]) -> Iterator[Path]:
    """Claim the folder on the first rank. The others write nothing, and need it only to continue, when it is named."""
    named = (config.run.dir or Path("runs", config.name, "unnamed")).expanduser()
    with claimed_folder(config, asked) if is_first_rank() else nullcontext(named) as folder:
        yield folder


@contextmanager
def recording(
    config: Config, folder: Path, module: PaperModule, data: DataModule, callbacks: list[Callback], job_type: str
) -> Iterator[Recording]:
    run = None
    loggers: list[Logger] = []
    if is_first_rank():
        say(f"Writing to {folder}")
        network = f"not the paper's, but {module.variant}" if module.variant else "the paper's"
        say(f"Network: {network}")
        facts = {"papers_network": module.variant is None, "network": module.variant or "the paper's"}
        record = facts | {"headline_scores": module.headline_scores(), "data": describe_data(data)}
        run = start_wandb(config, folder, job_type, record_start(folder, config, record))

        loggers.append(History(folder))
        callbacks = [*callbacks, LearningRateMonitor(), Pictures(folder, config.run.pictures_every_steps, data, run)]
        if run:
            run.summary.update(facts)
            run.define_metric("*", step_metric="trainer/global_step")
            loggers.append(WandbLogger(experiment=run, save_dir=folder))
        if config.trainer.enable_progress_bar:
            callbacks.append(progress_callback(module.main_score))
    failed = True
    try:
        with explaining_memory(config):
            yield Recording(folder, build_trainer(config, loggers, [*callbacks, StopScoringAtOnce()]), run)
        failed = False
    except StoppedError:
        if is_first_rank():
            raise
        sys.exit(0)  # a launcher would answer any other status by killing the first rank as it uploads
    finally:
        if run:
            run.finish(exit_code=int(failed))
