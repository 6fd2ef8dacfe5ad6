"""The authors' models by name, from a local server whose files are in their format."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import oneview
from oneview import published
from oneview.cli import app
from oneview.config import load_config
from oneview.errors import InputError
from oneview.runs import evaluate, import_checkpoint, train

NAME = "authors/unsup3d_synface"
NETWORKS = {"netD": "depth", "netA": "albedo", "netL": "light", "netV": "view", "netC": "confidence"}


@pytest.fixture
def released(server, tmp_path, monkeypatch):
    """The model that the server has under `NAME`."""
    model = oneview.build("unsup3d_synface", "model.dome=0")[0].model
    checkpoint = {}
    for theirs, ours in NETWORKS.items():
        weights = getattr(model, ours).state_dict().items()
        checkpoint[theirs] = {
            f"network.{n}.{name.rpartition('.')[2]}": value for n, (name, value) in enumerate(weights)
        }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("pretrained_synface/checkpoint001.pth", "an earlier epoch")
        with archive.open("pretrained_synface/checkpoint030.pth", "w") as file:
            torch.save(checkpoint, file)
    server.files["model.zip"] = buffer.getvalue()
    monkeypatch.setitem(published.MODELS, NAME, published.Model(f"{server.url}/model.zip", ""))
    monkeypatch.setenv("ONEVIEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return model


def test_a_name_works_wherever_a_run_does(released, server, masks, tmp_path, monkeypatch):
    torch.testing.assert_close(oneview.load(NAME).model.state_dict(), released.state_dict())

    (elsewhere := tmp_path / "elsewhere/data").mkdir(parents=True)
    (elsewhere / "synface").symlink_to(masks)
    monkeypatch.chdir(elsewhere.parent)
    small = ["data.crop=null", "data.workers=0", "wandb.mode=disabled"]
    result = evaluate(Path(NAME), small)
    assert result.scores["images"] == 3
    assert result.folder == Path("runs", NAME, "evals/0001")

    tuning = [*small, f"run.init_from={NAME}", "run.dir=tuned", "data.batch_size=2", "model.loss.feature=0"]
    train(load_config("unsup3d_synface", [*tuning, "trainer.max_steps=1", "model.optimizer.lr=0"]))
    tuned = oneview.load("tuned")
    assert tuned.config.render.authors_offset
    torch.testing.assert_close(tuned.model.depth.state_dict(), released.depth.state_dict())
    assert len(server.starts) == 1


def test_every_model_is_listed_and_named_after_an_experiment():
    listed = CliRunner().invoke(app, ["list"]).output
    for name in published.MODELS:
        assert name in listed
        assert load_config(Path(name).name).name == Path(name).name


def test_a_misspelt_name_is_corrected():
    with pytest.raises(InputError, match="authors/unsup3d_celeba"):
        oneview.load("authors/unsup3d_celba")


def test_a_folder_of_the_users_own_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(NAME).mkdir(parents=True)
    with pytest.raises(InputError, match="has no checkpoint"):
        oneview.load(NAME)


@pytest.mark.parametrize("module", [b"numpy.core.multiarray", b"numpy._core.multiarray"])
def test_a_trainers_numpy_scalars_are_read_past(module, tmp_path):
    checkpoint = {"metrics": {"loss": [np.float64(0.5), np.float32(1)]}, "best_states": {"model": {}}}
    torch.save(checkpoint, buffer := io.BytesIO(), _use_new_zipfile_serialization=False)
    (tmp_path / "voxmesh.pth").write_bytes(buffer.getvalue().replace(b"numpy._core.multiarray", module))
    with pytest.raises(InputError, match="does not fit this experiment's model"):  # so it was read and recognised
        import_checkpoint(tmp_path / "voxmesh.pth", tmp_path / "run", None, ["preset=cpu"])
