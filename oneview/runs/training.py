"""`oneview train`."""

import math
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from lightning import Callback, Trainer

from oneview.checkpoints import read_checkpoint
from oneview.config import Config, plain
from oneview.datamodules.base import DataModule
from oneview.files import atomic, read_json
from oneview.lightning_modules.base import PaperModule
from oneview.papers import find_paper, is_users_code
from oneview.runs.api import assemble
from oneview.runs.authors import locate_run
from oneview.runs.callbacks import StepBackend
from oneview.runs.checkpoints import save_weights, start_from_run
from oneview.runs.data_record import check_same_data, validates_on_test_data
from oneview.runs.failures import FailureWarnings
from oneview.runs.folder import check_continues, finished_as_asked, stored_settings
from oneview.runs.guard import Guard
from oneview.runs.lightning_internals import is_first_rank
from oneview.runs.memory import keep_freed_memory
from oneview.runs.recording import recording, run_folder
from oneview.runs.resuming import LAST, Checkpoints, SeedEachBatch
from oneview.runs.scoring import Result, score
from oneview.runs.tracking import check_wandb_names
from oneview.runs.trainer import build_trainer, check_enough_samples, steps_of_epochs
from oneview.terminal import say


def train(config: Config, callbacks: Sequence[Callback] = ()) -> Result:
    """Train an experiment, or continue it if `run.dir` holds a start, and score its best checkpoint."""
    keep_freed_memory()
    asked = plain(config)
    backend = StepBackend(config.kernels.backend)
    if finished_as_asked(config):
        return _finished_result(config)
    # Whatever can be wrong with the settings, data or weights is found before there is a folder to leave behind.
    module, data = _prepare(config)
    if config.run.dir and (config.run.dir.expanduser() / "scores.json").exists():  # the same run, asked in other words
        return _finished_result(config)
    _load_starting_weights(config, module)
    if config.trainer.compile:
        module.compile_step(None if config.trainer.compile is True else config.trainer.compile)

    with run_folder(config, asked) as folder:
        main_score = None if validates_on_test_data(data) else module.main_score
        checkpoints = Checkpoints(folder, config.run.checkpoint_every_steps, main_score, data)
        callbacks = [backend, SeedEachBatch(config.seed), Guard(data), FailureWarnings(), *callbacks, checkpoints]
        with recording(config, folder, module, data, callbacks, "train") as records:
            if module.has_weights_to_learn:
                _fit(records.trainer, module, data, checkpoints)
            else:
                module.remember_samples(data)
                if is_first_rank():
                    save_weights(module, folder)
            result = score(records, module, data)
    if is_first_rank() and find_paper(config.paper).writer:
        _suggest_predicting(config, data, folder)
    return result


def _finished_result(config: Config) -> Result:
    assert config.run.dir is not None
    scores = config.run.dir.expanduser() / "scores.json"
    say(f"{config.run.dir} is already finished. Its scores are in {scores}")
    return Result(scores.parent, read_json(scores))


def _prepare(config: Config) -> tuple[PaperModule, DataModule]:
    """Build the module, check the data, and fill into `config` what only the data or a stored run can tell."""
    check_wandb_names(config)
    trainer = build_trainer(config)
    if stored := stored_settings(config.run.dir):
        config.data.split_version = stored["data"]["split_version"]
    module, data = assemble(config)
    data.single_epoch = not config.trainer.has_real_epochs
    data.prepare_data()
    samples = len(data.dataset("train"))
    data.dataset("test")
    check_enough_samples(config, data, trainer)

    if stored and config.run.dir and stored["data"]["root"] == str(config.data.root):
        check_same_data(config.run.dir.expanduser(), data)  # first, as other data may change the settings too
    if config.trainer.max_steps is None:
        config.trainer.max_steps = steps_of_epochs(config, samples, trainer)
    check_continues(config)
    return module, data


def _load_starting_weights(config: Config, module: PaperModule) -> None:
    """Take the stopped run's weights, or those of `run.init_from`, and download only what is still missing."""
    if config.run.dir and (last := config.run.dir.expanduser() / LAST).exists():
        module.load_state_dict(read_checkpoint(last)["state_dict"])
    elif config.run.init_from:
        start_from_run(module, locate_run(config.run.init_from))
    module.prepare_to_train()


def _fit(trainer: Trainer, module: PaperModule, data: DataModule, checkpoints: Checkpoints) -> None:
    """Train, validate the last step too, and leave the module with its best weights."""
    continued_from = checkpoints.last if checkpoints.last.exists() else None
    trainer.fit(module, datamodule=data, ckpt_path=continued_from, weights_only=True)
    if data.has_validation and checkpoints.validated_step < trainer.global_step:
        trainer.validate(module, datamodule=data, verbose=False)
    if checkpoints.best_score == -math.inf:
        trainer.save_checkpoint(checkpoints.best, weights_only=True)
    if trainer.is_global_zero:  # Lightning sends its weights to the others before it scores
        module.load_state_dict(read_checkpoint(checkpoints.best)["state_dict"])


def _suggest_predicting(config: Config, data: DataModule, folder: Path) -> None:
    """Save some held-out pictures, so that the suggested command can be pasted as it is."""
    examples = list(data.examples())
    for number, picture in enumerate(examples, 1):
        with atomic(folder / f"examples/{number}.png") as partial:
            picture.save(partial)
    if not examples:
        return
    command = ["oneview"] if shutil.which("oneview") else [os.path.relpath(sys.executable), "-m", "oneview"]
    command += ["predict", str(folder), str(folder / "examples"), "--out", str(folder / "results")]
    command += data.EXAMPLE_OPTIONS
    if is_users_code(config.paper):
        command += ["--paper", config.paper]
    say(f"\nNext, try it on some pictures, or on your own:\n  {shlex.join(command)}")
