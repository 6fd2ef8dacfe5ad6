import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import wandb
import yaml
from typer.testing import CliRunner

from oneview.cli import app
from oneview.config import load_config
from oneview.errors import InputError
from oneview.runs import tracking, train

pytestmark = pytest.mark.usefixtures("unreachable_server")


def test_without_a_login_everything_is_recorded_offline(tiny, tmp_path, capsys, read_records):
    settings = ["trainer.fast_dev_run=true", f"run.dir={tmp_path}", "wandb.group=trial"]
    train(load_config("meshrcnn_pix3d", [*tiny, *settings]))
    lines = [line for line in "".join(capsys.readouterr()).splitlines() if "W&B" in line or "wandb:" in line]
    assert len(lines) == 1 and lines[0].startswith("W&B: offline, as you have not run `wandb login`")

    records = list(read_records(next(tmp_path.glob("wandb/offline-run-*/*.wandb"))))
    started = next(record.run for record in records if record.HasField("run"))
    config = {item.key: json.loads(item.value_json) for item in started.config.update}
    assert started.run_group == "trial" and config["model"]["loss"]["voxel"] == 3
    history = {"/".join(item.nested_key) or item.key: item.value_json for r in records for item in r.history.item}
    assert {"train/loss", "train/chamfer", "val/ap_mesh", "test/ap_mesh"} <= set(history)
    assert "image-file" in str(history) and "object3D-file" in str(history)
    assert {"ap_mesh", "scored_on"} <= {item.key for record in records for item in record.summary.update}


def test_a_login_goes_online(tmp_path, monkeypatch, capsys):
    modes = []
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(wandb, "init", lambda mode, **_: modes.append(mode) or type("Run", (), {"url": "here"}))
    tracking.start_wandb(load_config("meshrcnn_demo"), tmp_path, "train")
    assert modes == ["online"] and capsys.readouterr().out == "W&B: online at here\n"


def test_a_login_without_a_network_goes_offline(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(tracking, "_CONNECT_SECONDS", 2)
    with tracking.start_wandb(load_config("meshrcnn_demo"), tmp_path, "train") as run:
        assert run.offline and "W&B: offline, as connecting failed" in capsys.readouterr().out


def test_asking_for_online_without_a_login_is_an_error(tmp_path):
    with pytest.raises(InputError, match="wandb login"):
        tracking.start_wandb(load_config("meshrcnn_demo", ["wandb.mode=online"]), tmp_path, "train")


@pytest.mark.parametrize("setting", ["wandb.project=team/shapes", f"wandb.tags=[{'x' * 70}]"])
def test_a_name_that_wandb_refuses_leaves_no_folder(tiny, setting, tmp_path):
    with pytest.raises(InputError, match="W&B refuses"):
        train(load_config("meshrcnn_pix3d", [*tiny, setting, f"run.dir={tmp_path}/run"]))
    assert not list(tmp_path.iterdir())


def test_its_environment_variables_fill_in_what_is_not_set(tmp_path, monkeypatch):
    for name, value in {"PROJECT": "lab", "NAME": "trial", "TAGS": "a,b", "RUN_GROUP": "theirs"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    with tracking.start_wandb(load_config("meshrcnn_demo", ["wandb.group=ours"]), tmp_path, "train", "id") as run:
        assert (run.project, run.name, run.tags, run.group) == ("lab", "trial", ("a", "b"), "ours")
        assert run.settings.resume == "allow"


def test_an_agents_arguments_are_overrides():
    sweep = yaml.safe_load((Path(__file__).parents[2] / "examples/wandb_sweep.yaml").read_text())
    arguments = [f"--{key}=0.125" for key in sweep["parameters"]]
    shown = yaml.safe_load(CliRunner().invoke(app, [*sweep["command"][1:-1], *arguments, "--show"]).output)
    assert shown["model"]["optimizer"]["lr"] == shown["model"]["loss"]["facing"] == 0.125


def test_sigterm_to_a_whole_job_saves_and_ends_quietly(papers, tmp_path):
    settings = [
        "wandb.mode=offline",
        "trainer={max_steps: 10000, log_every_n_steps: 1}",
        "run.checkpoint_every_steps=2",
    ]
    command = [sys.executable, "-m", "oneview", "train", *papers["dynamics"], *settings, f"run.dir={tmp_path}"]
    job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        while not (tmp_path / "checkpoints/last.ckpt").exists():
            assert job.poll() is None
            time.sleep(0.1)
        for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():  # W&B's process among them
            os.kill(int(child), signal.SIGTERM)
        time.sleep(1)
        job.terminate()
        printed = job.communicate(timeout=60)[0]
    finally:
        job.kill()
    assert job.returncode == 75 and "Stopped at step" in printed and "Traceback" not in printed, printed
