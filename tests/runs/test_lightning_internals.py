"""Lightning's Trainer keys, and each undocumented part of it that we rely on."""

import os
import signal
import subprocess
import sys
from collections import defaultdict

import pytest
import torch
from lightning import Callback, Trainer

from oneview.config import load_config
from oneview.errors import StoppedError
from oneview.reports.results import read_history
from oneview.runs import train
from oneview.runs.lightning_internals import RunProgressBar, is_first_rank, validates_after_this_batch


class Watch(Callback):
    def __init__(self):
        self.samples, self.foreseen, self.validated = defaultdict(list), [], []

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.samples[trainer.current_epoch] += batch.numbers.tolist()
        if validates_after_this_batch(trainer):
            self.foreseen.append(trainer.global_step)

    def on_validation_start(self, trainer, module):
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.validated.append(trainer.global_step)


@pytest.fixture
def run(papers, tmp_path):
    def run(*overrides, callbacks=()):
        name, *settings = papers["dynamics"]
        settings += ["data.generate={train: 12, held_out: 2}", "model.sampling.samples=2", f"run.dir={tmp_path}"]
        train(load_config(name, [*settings, *overrides]), [watch := Watch(), *callbacks])
        return watch

    return run


@pytest.mark.parametrize(
    ("keys", "validated"),
    [
        ("trainer={max_steps: 6, val_check_interval: 2, num_sanity_val_steps: 1}", [2, 4, 6]),
        ("trainer={max_steps: 6, val_check_interval: 3, accumulate_grad_batches: 2}", [3, 6]),
        ("trainer={max_steps: 6, val_check_interval: 3, limit_train_batches: 2}", [3, 6]),
        ("trainer={max_steps: null, max_epochs: 4, check_val_every_n_epoch: 2}", [6, 12]),
    ],
)
def test_validation_comes_when_it_is_asked_for_and_foreseen(run, keys, validated):
    watch = run(keys)
    assert watch.validated == watch.foreseen == validated


def test_overfit_batches_repeats_the_same_ones(run):
    samples = run("trainer.overfit_batches=2", "trainer.max_steps=6").samples
    assert len(samples[0]) == 8 and samples == {0: samples[0], 1: samples[0], 2: samples[0]}


def test_limit_train_batches_shortens_each_epoch(run):
    samples = run("trainer={limit_train_batches: 1, max_steps: null, max_epochs: 3}").samples
    assert [len(epoch) for epoch in samples.values()] == [4, 4, 4] and samples[0] != samples[1]


def test_a_run_with_real_epochs_continues_to_its_last_step(run, tmp_path):
    class Stop(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 2:
                signal.raise_signal(signal.SIGUSR1)

    keys = "trainer={limit_train_batches: 2, max_steps: 8, val_check_interval: 1.0}"
    with pytest.raises(StoppedError, match="at step 3"):
        run(keys, callbacks=[Stop()])
    assert sum(map(len, run(keys).samples.values())) == 5 * 4
    assert torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 8


@pytest.mark.parametrize("key", ["trainer.max_steps=2", "trainer.fast_dev_run=2"])
def test_a_two_step_run_logs_its_losses(run, key, tmp_path):
    run(key)
    assert [row["step"] for row in read_history(tmp_path) if "train/loss" in row] == [0, 1]


def test_the_rank_is_known_before_there_is_a_trainer():
    assert is_first_rank()
    code = "from oneview.runs.lightning_internals import is_first_rank; print(is_first_rank())"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"RANK": "1"}, text=True)
    assert printed.strip() == "False"


@pytest.mark.parametrize(("epochs", "description"), [(1, "Training"), (3, "Epoch 0/2")])
def test_the_progress_bar_counts_epochs_only_if_there_are_several(epochs, description):
    bar = RunProgressBar()
    bar.setup(Trainer(max_epochs=epochs, accelerator="cpu", logger=False), None, "fit")
    assert bar._get_train_description(0).strip() == description
