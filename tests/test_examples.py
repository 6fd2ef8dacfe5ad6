"""The examples run from a folder outside the checkout, as a user's own code does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh

import oneview
from oneview.errors import InputError
from oneview.runs import evaluate

EXAMPLES = Path(__file__).parents[1] / "examples"

OWN_LOSS = """
from oneview.lightning_modules import unsup3d


class Flat(unsup3d.Unsup3D):
    def objective(self, image, factors, *renderings):
        return super().objective(image, factors, *renderings) | {"flat": factors.depth.var()}


PAPER = unsup3d.PAPER._replace(module=Flat)
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments, succeeds=True, **environment):
        environment = os.environ | {"WANDB_MODE": "disabled"} | environment
        words = [sys.executable, "-m", "oneview", *map(str, arguments)]
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=500)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_the_point_set_generator_trains_sweeps_scores_and_predicts(command, renderings, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES / "point_set_generator", tmp_path / "my code")
    small = [f"data.root={renderings}", "data.generate=null", "data.batch_size=4", "model.pretrained=false"]
    small += ["trainer.max_steps=2", "trainer.accelerator=cpu"]
    printed = command("train", "my code/psg.yaml", *small, "trainer.devices=2", "run.dir=run")
    scores = json.loads((tmp_path / "run/scores.json").read_text())
    assert "Network: not the paper's, but PSG" in printed and scores["images"] == 7 and scores["f1_0.5"] > 0
    assert len((tmp_path / "run/samples.csv").read_text().splitlines()) == 8

    printed = command("sweep", "my code/sweep.yaml", *small, "trainer.devices=1", "sweep.only=[points_256]")
    assert "points_256" in printed and "points_256" in (tmp_path / "runs/sweeps/sweep/table.md").read_text()

    paper = "my code/psg.py:PAPER"
    command("predict", "run", "run/examples/1.png", "--out", "results", "--paper", paper)
    assert trimesh.load(tmp_path / "results/1/points.ply").vertices.shape == (1024, 3)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    again = evaluate(Path("run"), [f"paper={paper}", "trainer.accelerator=cpu", "wandb.mode=disabled"])
    assert again.scores == pytest.approx(scores, rel=1e-4)


def test_a_loss_from_a_package_trains_and_its_run_imports_nothing_by_itself(command, masks, tmp_path, monkeypatch):
    (tmp_path / "site/lab").mkdir(parents=True)
    (tmp_path / "site/lab/flat.py").write_text(OWN_LOSS)
    settings = ["preset=cpu", f"data.root={masks}", "data.crop=null", "data.batch_size=2", "trainer.fast_dev_run=true"]
    settings += ["trainer.devices=1", "run.dir=run"]
    command("train", "unsup3d_synface", "paper=lab.flat:PAPER", *settings, PYTHONPATH=str(tmp_path / "site"))
    assert "train/flat" in (tmp_path / "run/metrics.csv").read_text()

    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(InputError, match=r"never imports code by itself.*paper=lab\.flat:PAPER"):
        oneview.load(tmp_path / "run")
    assert "lab" not in sys.modules
    model = oneview.load(tmp_path / "run", "paper=lab.flat:PAPER")
    assert type(model).__name__ == "Flat" and model.config.template.enabled
    assert type(oneview.load(tmp_path / "run", "paper=unsup3d")).__name__ == "Unsup3D"


@pytest.mark.parametrize(
    ("paper", "message"),
    [
        ("gone.py:PAPER", "There is no file"),
        ("json.py:PAPER", "already has another module called json"),
        ("json.py", "must name a module and a Paper"),
        ("json:PAPER", "has no Paper called PAPER"),
        ("no_such_package.model:PAPER", "There is no module"),
    ],
)
def test_a_wrong_name_is_explained(paper, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("json.py").touch()
    with pytest.raises(InputError, match=message):
        oneview.build("dynamics_demo", f"paper={paper}")


@pytest.mark.parametrize(
    ("name", "limits"),
    [("sphere_to_mesh", [(0, 0.002)]), ("silhouettes", [(0.98, 1)]), ("camera_and_texture", [(0, 0.01), (0, 0.005)])],
)
def test_the_fitting_examples_fit(name, limits, tmp_path):
    program = EXAMPLES / f"fitting/{name}.py"
    printed = subprocess.run([sys.executable, program], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for line, (low, high) in zip(printed.splitlines(), limits, strict=True):
        assert low <= float(line.split()[-1]) <= high, line
    assert (tmp_path / f"{name}.png").exists()
