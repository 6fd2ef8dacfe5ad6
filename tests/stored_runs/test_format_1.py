"""Runs that release 0.1.0 (commit 60654c6) wrote with `record.py` open, predict the same, and continue."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import oneview
from oneview.config import load_config, plain
from oneview.errors import InputError
from oneview.papers import PAPERS
from oneview.reports.comparison import Comparison
from oneview.reports.results import differences, find_runs
from oneview.reports.tables import ScoreTable
from oneview.runs import evaluate, train
from tests.stored_runs.record import EVERY_RUN, RUNS, losses, prediction

ARCHIVE = Path(__file__).parents[2] / ".stored_runs/format_1.tar.xz"
pytestmark = pytest.mark.skipif(not ARCHIVE.exists(), reason="`make stored-runs` has not been run")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format 1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    expected = json.loads((folder / "expected.json").read_text())
    for path in [*folder.glob("*/*/config.yaml"), *folder.glob("*/*/.asked.json")]:  # the data has moved with them
        path.write_text(path.read_text().replace(expected["folder"], str(folder)))
    yield folder, expected["runs"]
    shutil.rmtree(folder)


@pytest.fixture
def expected(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked[0])
    return unpacked[1]


@pytest.mark.parametrize("name", RUNS)
def test_a_stopped_run_predicts_the_same_and_ends_the_same(name, expected):
    run = Path("runs", name)
    found = prediction(run, "masks/test/image/000000_image.png")
    assert_close(
        *([torch.tensor(row) for row in rows] for rows in (found, expected[name]["prediction"])), atol=1e-4, rtol=0
    )
    module = PAPERS[name.partition("_")[0]].module.load_from_checkpoint(run / "checkpoints/last.ckpt")
    assert_close(module.state_dict(), oneview.load(run / "checkpoints/last.ckpt").state_dict())

    experiment, *settings = RUNS[name]
    if experiment.startswith("unsup3d"):  # its recipes have changed, so this is the changelog's step
        config = load_config(str(run / "config.yaml"), [f"run.dir={run}"])
    else:
        config = load_config(experiment, [*EVERY_RUN, *settings, f"run.dir={run}"])
        assert differences([json.loads((run / ".asked.json").read_text()), plain(config)]) == {}
    scores = train(config).scores
    # The first new loss shows the weights and the samples. The last comes after a step, which magnifies rounding.
    # Mesh R-CNN now draws its boxes and points in another order, so its losses agree only as two draws do.
    first, last = (0.05, 0.05) if name.startswith("meshrcnn") else (1e-4, 1e-2)
    assert losses(run)[:3] == pytest.approx(expected[name]["losses"][:3], rel=first)
    assert losses(run)[3] == pytest.approx(expected[name]["losses"][3], rel=last)
    assert scores.keys() >= expected[name]["scores"].keys() and scores["images"] == expected[name]["scores"]["images"]


def test_a_finished_run_is_left_alone_scored_on_its_own_split_and_compared(expected, capsys):
    run, (experiment, *settings) = Path("finished/dynamics_layers"), RUNS["dynamics_layers"]
    stored = expected["dynamics_layers"]["scores"]
    assert train(load_config(experiment, [*EVERY_RUN, *settings, f"run.dir={run}"])).scores == stored
    with pytest.raises(InputError, match=r"data\.split is auto, not all"):
        train(load_config(experiment, [*EVERY_RUN, *settings, f"run.dir={run}", "data.split=all"]))

    again = evaluate(run, ["data.root=clips"])
    assert again.scores | {"skipped_train": 0} == pytest.approx(stored, rel=1e-4)
    assert "no record of whether any of them were trained on" in capsys.readouterr().out
    rows = ScoreTable(Comparison(find_runs([run, again.folder]))).plain().rows
    assert [row[2] for row in rows[:2]] == [f"{stored['best_psnr']:.1f}"] * 2
    assert rows[1][-1] == "[test data not known to be the same]"


def test_fine_tuning_keeps_the_split_and_does_not_claim_to_know_what_was_seen(expected, tmp_path):
    experiment, *settings = RUNS["dynamics_layers"]
    settings += ["run.init_from=finished/dynamics_layers", f"run.dir={tmp_path}", "trainer.max_steps=1"]
    scores = train(load_config(experiment, [*EVERY_RUN, *settings])).scores
    assert scores["best_psnr_copy"] == pytest.approx(expected["dynamics_layers"]["scores"]["best_psnr_copy"])
    assert "trained_on" not in scores
