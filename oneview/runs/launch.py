"""`oneview train` and `oneview eval`."""

import math
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import wandb
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.loggers import Logger, WandbLogger

from oneview.config import Config, plain
from oneview.datamodules.base import DataModule
from oneview.errors import InputError, StoppedError
from oneview.files import atomic, check_unused, read_json, write_json
from oneview.lightning_modules.base import PaperModule
from oneview.papers import PAPERS
from oneview.runs.api import assemble
from oneview.runs.callbacks import Pictures, StepBackend, progress_callback
from oneview.runs.checkpoints import find_checkpoint, load_run, read_checkpoint, save_weights
from oneview.runs.folder import check_continues, claimed_folder, finished_as_asked, next_numbered_folder, record_start
from oneview.runs.guard import Guard
from oneview.runs.history import History
from oneview.runs.memory import keep_freed_memory
from oneview.runs.resuming import Checkpoints, SeedEachBatch, StopScoringAtOnce
from oneview.runs.tracking import start_wandb
from oneview.runs.trainer import build_trainer, compile_networks, explaining_memory, is_first_rank, rank_count
from oneview.terminal import print_table, say

_THIS_MACHINE = ("trainer.accelerator=auto", "trainer.devices=auto", "trainer.num_nodes=1", "trainer.strategy=auto")


class Result(NamedTuple):
    folder: Path
    scores: dict[str, float]


def train(config: Config, callbacks: Sequence[Callback] = ()) -> Result:
    """Train an experiment, or continue it if `run.dir` holds a start, and score its best checkpoint."""
    keep_freed_memory()
    asked, backend = plain(config), StepBackend(config.kernels.backend)
    # Whatever can be wrong with the settings, data or weights is found before there is a folder to leave behind.
    if not finished_as_asked(config):
        config, module, data = _prepare(config)
        check_continues(config)
    if config.run.dir and (scores := config.run.dir.expanduser() / "scores.json").exists():
        say(f"{config.run.dir} is already finished. Its scores are in {scores}")
        return Result(scores.parent, read_json(scores))
    module.load_initial_weights()
    if config.trainer.compile:
        compile_networks(module)

    with _folder(config, asked) as folder:
        checkpoints = Checkpoints(folder, config.run.checkpoint_every_steps, module.main_score)
        callbacks = [backend, SeedEachBatch(config.seed), Guard(data), *callbacks, checkpoints]
        with _recording(config, folder, module, data, callbacks, "train") as (trainer, run):
            if next(module.parameters(), None) is not None:
                _fit(trainer, module, data, checkpoints)
            elif is_first_rank():  # a baseline with nothing to learn
                save_weights(module, config, folder)
            result = _score(trainer, module, data, folder, run)
    if is_first_rank() and PAPERS[config.paper].writer:
        _suggest_predicting(data, folder)
    return result


def _suggest_predicting(data: DataModule, folder: Path) -> None:
    """With some held-out pictures, so that the command can be pasted as it is."""
    for number, picture in enumerate(data.examples(), 1):
        with atomic(folder / f"examples/{number}.png") as partial:
            picture.save(partial)
    oneview = "oneview" if shutil.which("oneview") else shlex.join([os.path.relpath(sys.executable), "-m", "oneview"])
    arguments = shlex.join(map(str, [folder, folder / "examples", "--out", folder / "results", *data.EXAMPLE_OPTIONS]))
    say(f"\nNext, try it on some pictures, or on your own:\n  {oneview} predict {arguments}")


def evaluate(run: Path, overrides: Sequence[str] = ()) -> Result:
    """Score a run folder or checkpoint, in a new folder under the run's `evals/`. The run itself stays as it is."""
    checkpoint = find_checkpoint(run.expanduser())
    module, config = load_run(checkpoint, [*_THIS_MACHINE, *overrides])
    backend, data = StepBackend(config.kernels.backend), PAPERS[config.paper].datamodule(config.data, config.seed)
    data.prepare_data()
    data.check_ranks(rank_count(build_trainer(config)))
    if is_first_rank():
        if not any(override.startswith("run.dir=") for override in overrides):
            home = checkpoint.parent.parent if checkpoint.parent.name == "checkpoints" else checkpoint.parent
            config.run.dir = next_numbered_folder(home / "evals")
        check_unused(config.run.dir, "run.dir")
    with (
        _folder(config, plain(config)) as folder,
        _recording(config, folder, module, data, [backend], "eval") as (trainer, tracked),
    ):
        return _score(trainer, module, data, folder, tracked)


def _prepare(config: Config) -> tuple[Config, PaperModule, DataModule]:
    """The settings come back with what only the data can tell."""
    ranks = rank_count(build_trainer(config))
    module, data = assemble(config)
    data.prepare_data()
    data.check_ranks(ranks)
    for part, share in (("val", config.trainer.limit_val_batches), ("test", config.trainer.limit_test_batches)):
        if part in data.parts and 0 < share < 1 and len(data.loader(part)) // ranks * share < 1:
            raise InputError(f"trainer.limit_{part}_batches={share} leaves no {part} batch. Give a whole number.")
    if config.trainer.max_steps is None:
        steps = math.ceil(config.trainer.max_epochs * len(data.parts["train"]) / config.data.batch_size)
        config = replace(config, trainer=replace(config.trainer, max_steps=steps))
    return config, module, data


@contextmanager
def _folder(config: Config, asked: dict[str, Any]) -> Iterator[Path]:
    """The other ranks write nothing. They need the folder only to continue, and then it has been named."""
    named = (config.run.dir or Path("runs", config.name, "unnamed")).expanduser()
    with claimed_folder(config, asked) if is_first_rank() else nullcontext(named) as folder:
        yield folder


def _fit(trainer: Trainer, module: PaperModule, data: DataModule, checkpoints: Checkpoints) -> None:
    if continued := checkpoints.last.exists():
        read_checkpoint(checkpoints.last)  # for the message, if it is damaged
    trainer.fit(module, datamodule=data, ckpt_path=checkpoints.last if continued else None, weights_only=True)
    if data.has_validation and checkpoints.validated_step < trainer.global_step:
        trainer.validate(module, datamodule=data, verbose=False)
    if checkpoints.best_score == -math.inf:
        trainer.save_checkpoint(checkpoints.best, weights_only=True)
    if trainer.is_global_zero:  # Lightning sends its weights to the others before it scores
        module.load_state_dict(read_checkpoint(checkpoints.best)["state_dict"])


@contextmanager
def _recording(
    config: Config, folder: Path, module: PaperModule, data: DataModule, callbacks: list[Callback], job: str
) -> Iterator[tuple[Trainer, wandb.Run | None]]:
    """A Trainer that records into `folder` and W&B."""
    run, loggers = None, list[Logger]()
    if is_first_rank():
        say(f"Writing to {folder}")
        run_id = record_start(folder, config, module.headline_scores())
        run = start_wandb(config, folder, job, run_id)
        loggers.append(History(folder))
        callbacks = [*callbacks, LearningRateMonitor(), Pictures(folder, config.run.pictures_every_steps, data, run)]
        if run:
            run.define_metric("*", step_metric="trainer/global_step")
            loggers.append(WandbLogger(experiment=run, save_dir=folder))
        if config.trainer.enable_progress_bar:
            callbacks.append(progress_callback(module.main_score))
    failed = True
    try:
        with explaining_memory(config):
            yield build_trainer(config, loggers, [*callbacks, StopScoringAtOnce()]), run
        failed = False
    except StoppedError:
        if is_first_rank():
            raise
        sys.exit(0)  # a launcher would answer any other status by killing the first rank as it uploads
    finally:
        if run:
            run.finish(exit_code=int(failed))


def _score(trainer: Trainer, module: PaperModule, data: DataModule, folder: Path, run: wandb.Run | None) -> Result:
    logged = trainer.test(module, datamodule=data, verbose=False)[0]
    scores = {name.removeprefix("test/"): value for name, value in logged.items()}
    provenance = data.provenance(scores)
    scores |= provenance.facts
    if trainer.is_global_zero:
        write_json(folder / "scores.json", scores, indent=2)  # it marks the run as finished
        if run:
            run.summary.update(scores | {"scored_on": provenance.description})
        say(f"\nScores on {provenance.description}")
        for table in module.tabulate(scores):
            print_table(table)
        say(f"\nScores: {folder / 'scores.json'}\nPictures: {folder / 'media/final'}")
    return Result(folder, scores)
