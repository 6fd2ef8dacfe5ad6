"""A Trainer that records into a run folder and W&B, for both training and scoring."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.loggers import Logger

from oneview.config import Config
from oneview.datamodules.base import DataModule
from oneview.errors import StoppedError
from oneview.lightning_modules.base import PaperModule
from oneview.runs.callbacks import Pictures, progress_callback
from oneview.runs.data_record import describe_data
from oneview.runs.devices import describe_devices
from oneview.runs.folder import claimed_folder, record_start
from oneview.runs.history import History
from oneview.runs.launchers import explaining_lost_ranks
from oneview.runs.lightning_internals import is_first_rank
from oneview.runs.resuming import StopScoringAtOnce
from oneview.runs.tracking import Tracker, start_wandb
from oneview.runs.trainer import build_trainer, explaining_memory
from oneview.terminal import say


class Recording(NamedTuple):
    folder: Path
    trainer: Trainer
    tracker: Tracker | None  # None on the other ranks, or if W&B is disabled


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
    tracker = None
    loggers: list[Logger] = []
    if is_first_rank():
        say(f"Writing to {folder}")
        network = f"not the paper's, but {module.variant}" if module.variant else "the paper's"
        say(f"Network: {network}")
        facts = {"papers_network": module.variant is None, "network": module.variant or "the paper's"}
        record = facts | {"headline_scores": module.headline_scores(), "data": describe_data(data)}
        loggers.append(History(folder))
        if run := start_wandb(config, folder, job_type, record_start(folder, config, record)):
            tracker = Tracker(run, folder)
            tracker.attempt(lambda run: run.summary.update(facts))
            tracker.attempt(lambda run: run.define_metric("*", step_metric="trainer/global_step"))
            loggers.append(tracker)
        pictures = Pictures(folder, config.run.pictures_every_steps, data, tracker)
        callbacks = [*callbacks, LearningRateMonitor(), pictures]
        if config.trainer.enable_progress_bar:
            callbacks.append(progress_callback(module.main_score))
    failed = True
    stopped = False
    try:
        trainer = build_trainer(config, loggers, [*callbacks, StopScoringAtOnce()])
        if is_first_rank():
            precision = trainer.precision if job_type == "train" else "32-true"
            say(f"Device: {describe_devices(trainer)}. Precision: {precision}")
        with explaining_memory(config), explaining_lost_ranks():
            yield Recording(folder, trainer, tracker)
        failed = False
    except StoppedError:
        stopped = True
        if is_first_rank():
            raise
        sys.exit(0)  # a launcher would answer any other status by killing the first rank as it uploads
    finally:
        if tracker:
            tracker.finish(failed, will_continue=stopped)
