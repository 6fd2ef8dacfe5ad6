import json

import pytest
import wandb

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
