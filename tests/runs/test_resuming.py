import errno
import json
import random
import resource
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from lightning import Callback
from torch.testing import assert_close

from oneview.config import load_config
from oneview.errors import InputError, StoppedError
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.reports.results import read_history
from oneview.runs import load_run, train

SCHEDULE = ["trainer.max_steps=9", "run.checkpoint_every_steps=2", "trainer.val_check_interval=3"]
SCHEDULE += ["trainer.log_every_n_steps=1", "trainer.limit_val_batches=1", "trainer.limit_test_batches=1"]


def run(arguments, folder, *more, callbacks=()):
    return train(load_config(arguments[0], [*arguments[1:], *SCHEDULE, *more, f"run.dir={folder}"]), callbacks)


def interrupt(number, step, arguments, folder, *more):
    script = [sys.executable, Path(__file__).with_name("interrupted.py"), str(int(number)), str(step)]
    command = [*script, "train", *arguments, *SCHEDULE, *more, f"run.dir={folder}"]
    return subprocess.run(
        command, start_new_session=True, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200
    )


def assert_same_run(first, second):
    for name in ("last", "best"):
        weights = (load_run(folder / f"checkpoints/{name}.ckpt")[0].state_dict() for folder in (first, second))
        assert_close(*weights, atol=0, rtol=0)
    assert read_history(first) == read_history(second)


@pytest.mark.parametrize("name", ["pix3d", "unsup3d", "dynamics"])
def test_a_killed_run_ends_as_an_unbroken_one_does(papers, name, tmp_path, monkeypatch, capsys):
    step = random.Random(name).randrange(3, 9)
    monkeypatch.setenv("WHILE_SAVING", "1" * (name == "unsup3d"))
    arguments = [*papers[name], "data.device_batch_size=2"]
    assert interrupt(signal.SIGKILL, step, arguments, tmp_path / "killed").returncode == -signal.SIGKILL
    assert run(arguments, tmp_path / "killed").scores == run(arguments, tmp_path / "whole").scores
    assert "Continuing from step" in capsys.readouterr().out
    assert_same_run(tmp_path / "killed", tmp_path / "whole")
    assert sorted(path.name for path in tmp_path.glob("killed/checkpoints/*")) == ["best.ckpt", "last.ckpt"]


@pytest.mark.parametrize(("number", "step"), [(signal.SIGTERM, 4), (signal.SIGINT, 2)])
def test_a_signal_saves_first(papers, number, step, tmp_path):
    done = interrupt(number, step, papers["dynamics"], tmp_path / "stopped", "data.workers=1")
    assert done.returncode == 75 and f"Stopped at step {step + 1}. " in done.stdout and "Traceback" not in done.stderr
    for name in ("stopped", "whole"):
        run(papers["dynamics"], tmp_path / name)
    assert_same_run(tmp_path / "stopped", tmp_path / "whole")


class StopAt(Callback):
    def __init__(self, step):
        self.step, self.seen = step, []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.seen += batch.numbers.tolist() if hasattr(batch, "first") else []
        if trainer.global_step == self.step - 1 and index % trainer.accumulate_grad_batches == 0:
            signal.raise_signal(signal.SIGUSR1)


def test_a_continued_run_is_one_wandb_run(papers, tmp_path, read_records):
    arguments = [*papers["unsup3d"], "wandb.mode=auto", "wandb.group=trial", "trainer.max_steps=9"]
    with pytest.raises(StoppedError):
        run(arguments, tmp_path, callbacks=[StopAt(4)])
    run(arguments, tmp_path)
    parts = [read_records(path) for path in sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))]
    started = [next(record.run for record in records if record.HasField("run")) for records in parts]
    record = json.loads((tmp_path / "run.json").read_text())
    assert [(own.run_id, own.run_group) for own in started] == [(record["wandb_id"], "trial")] * 2
    rows = [{"/".join(i.nested_key) or i.key: i.value_json for i in r.history.item} for own in parts for r in own]
    assert [int(row["trainer/global_step"]) for row in rows if "train/loss" in row] == list(range(9))
    assert record["seed"] == 0 and [own["versions"]["torch"] for own in record["starts"]] == [version("torch")] * 2


def test_it_continues_with_smaller_device_batches_on_the_same_samples(papers, tmp_path):
    before, after, whole = StopAt(4), StopAt(99), StopAt(99)
    with pytest.raises(StoppedError):
        run(papers["dynamics"], tmp_path / "a", callbacks=[before])
    run(papers["dynamics"], tmp_path / "a", "data.device_batch_size=2", callbacks=[after])
    run(papers["dynamics"], tmp_path / "b", callbacks=[whole])
    assert before.seen[:16] + after.seen == whole.seen and len(whole.seen) == 36
    written = (tmp_path / "a/checkpoints/last.ckpt").stat().st_mtime_ns
    assert run(papers["dynamics"], tmp_path / "a").scores["images"] >= 2  # finished, so it is left alone
    assert (tmp_path / "a/checkpoints/last.ckpt").stat().st_mtime_ns == written


def test_a_full_disk_leaves_the_last_checkpoint(papers, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    class Fill(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 5:
                resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))

    try:
        with pytest.raises(OSError) as raised:
            run(papers["dynamics"], tmp_path, callbacks=[Fill()])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG and [path.name for path in tmp_path.glob("checkpoints/*")] == ["last.ckpt"]
    assert torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 5


def test_a_folder_has_one_user_at_a_time(papers, tmp_path, monkeypatch):
    monkeypatch.setattr("oneview.runs.folder._LOCK_SECONDS", 0)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process is using"):
        run(papers["dynamics"], tmp_path)


class Poison(Callback):
    def __init__(self, steps):
        self.steps, self.states = steps, []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.states.append({name: value.clone() for name, value in module.state_dict().items()})
        if index in self.steps:
            batch.second[0], self.numbers = torch.nan, batch.numbers.tolist()


def test_a_loss_that_is_not_finite_is_named_and_changes_nothing(papers, tmp_path, capsys):
    scores = run(papers["dynamics"], tmp_path, callbacks=[poison := Poison({3})]).scores
    samples = ", ".join(f"train sample {number}" for number in poison.numbers)
    assert (
        f"Skipping step 3, as the reconstruction and kl loss is not finite, on {samples}\n" in capsys.readouterr().out
    )
    assert_close(poison.states[4], poison.states[3], atol=0, rtol=0)
    assert (
        not all(map(torch.equal, poison.states[5].values(), poison.states[4].values(), strict=True))
        and scores["kl_circle"] > 0
    )


def test_repeated_ones_stop_the_run(papers, tmp_path):
    with pytest.raises(InputError, match=r"diverged: 10 of the last 100 steps.* At step 11 the reconstruction"):
        run(papers["dynamics"], tmp_path, "trainer.max_steps=30", callbacks=[Poison(range(2, 30))])


def test_running_out_of_memory_names_the_key(papers, tmp_path, monkeypatch):
    monkeypatch.setattr(VisualDynamics, "losses", lambda *_, **__: torch.empty(1 << 60, dtype=torch.uint8))
    with pytest.raises(InputError, match=r"up to 4 samples on a device\. Lower data\.device_batch_size"):
        run(papers["dynamics"], tmp_path)


def test_compiling_traces_the_networks_and_keeps_the_checkpoint_plain(papers, tmp_path, monkeypatch):
    graphs, compile_with = [], torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, **_: compile_with(f, backend=lambda graph, _: graphs.append(graph) or graph)
    )
    result = run(papers["dynamics"], tmp_path, "trainer.compile=true", "trainer.fast_dev_run=true")
    assert graphs and load_run(result.folder)[1].trainer.compile


def test_a_signal_while_scoring_is_no_success(papers, tmp_path):
    class Terminate(Callback):
        def on_test_batch_start(self, *_):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(StoppedError, match="while scoring"):
        run(papers["dynamics"], tmp_path, callbacks=[Terminate()])
    assert run(papers["dynamics"], tmp_path, callbacks=[watcher := StopAt(99)]).scores and watcher.seen == []
