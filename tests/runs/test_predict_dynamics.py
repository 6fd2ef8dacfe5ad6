import json
import re

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor

from oneview.config import load_config
from oneview.datamodules.synthetic_shapes.generate import ShapeFilesConfig, generate_shapes
from oneview.errors import InputError
from oneview.lightning_modules.writer import PredictOptions
from oneview.runs import evaluate, load_run, predict, train

SMALL = ["data.size=32", "data.generate={train: 12, held_out: 3}", "data.batch_size=4", "trainer.max_steps=60"]
SMALL += ["trainer.val_check_interval=1.0", "trainer.devices=1", "wandb.mode=disabled"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(load_config("dynamics_demo", [*SMALL, f"run.dir={tmp_path_factory.mktemp('run')}"]))


@pytest.fixture
def pairs(tmp_path):
    generate_shapes(tmp_path / "pairs", ShapeFilesConfig(train=1, held_out=1, size=32))
    return tmp_path / "pairs"


def test_the_checkpoint_alone_samples_and_scores_as_the_run_did(run):
    assert len(load_run(run.folder)[0].model.bank.filled().mean) == 240
    assert run.scores["speed_spread_ratio"] > 0.1, "samples that stand still would score alike whatever was loaded"
    assert evaluate(run.folder, ["data.device_batch_size=1"]).scores == pytest.approx(run.scores)
    from_prior = evaluate(run.folder, ["model.sampling.source=prior"]).scores
    assert from_prior["kl_circle"] != pytest.approx(run.scores["kl_circle"])
    drawn = {path.name for path in (run.folder / "media/final").iterdir()}
    assert {"samples.gif", "transfer.png", "extrapolation.png", "sweeps.gif", "segments.png", "motion.png"} <= drawn


def test_images_pairs_and_videos(run, pairs, tmp_path, write_video):
    first = Image.open(pairs / "test_000000_im1.png")
    first.resize((90, 60)).save(pairs / "alone.jpg")
    write_video(pairs / "<!--<script>.mp4", [first] * 5)
    (pairs / "broken.png").write_text("nothing")
    options = PredictOptions(samples=3, steps=2, seed=7, motion=[pairs / "val_000000_im1.png"])
    with pytest.raises(InputError, match=r"broken\.png is not a readable image"):
        predict(run.folder, [pairs], out := tmp_path / "out", options)

    assert len([path for path in out.iterdir() if path.is_dir()]) == 5 and (out / "motion.png").exists()
    expected = load_run(run.folder)[0](to_tensor(first), 3, seed=7)[2]
    torch.testing.assert_close(
        to_tensor(Image.open(out / "test_000000_im1/sample_3.png")), expected, atol=0.003, rtol=0
    )
    assert [Image.open(out / name / "extrapolation.gif").n_frames for name in ("alone", "val_000000_im1")] == [3, 4]
    assert Image.open(out / "alone/transfer.gif").n_frames == 2

    gallery = (out / "index.html").read_text("utf-8")
    assert "<h2>&lt;!--&lt;script&gt;.mp4</h2>" in gallery and "./%3C%21--%3Cscript%3E/samples.gif" in gallery

    page = (out / "study.html").read_text("utf-8")
    data = re.search(r'id="trials">(.*?)</script>', page)[1]
    assert "<" not in data and "http" not in page
    assert [trial["name"] for trial in json.loads(data)][:3] == [
        "<!--<script>/0",
        "<!--<script>/1",
        "test_000000_im1/0",
    ]


def test_a_split_has_its_true_next_frames(run, tmp_path):
    predict(run.folder, [], tmp_path, PredictOptions(animations=0), split="test")
    assert len(list(tmp_path.glob("*/true_next_frame.png"))) == 3 and (tmp_path / "study.html").exists()


@pytest.mark.parametrize(("option", "message"), [("faces", "--faces does not apply"), ("motion", "twice with two")])
def test_bad_options(run, pairs, tmp_path, option, message):
    value = True if option == "faces" else [pairs / "val_000000_im2.png"]
    with pytest.raises(InputError, match=message):
        predict(run.folder, [pairs], tmp_path / "out", PredictOptions(**{option: value}))


def test_flow_transfer_is_a_run_like_any_other(pairs, tmp_path):
    flow = train(load_config("dynamics_demo", [*SMALL, "model.method=flow", f"run.dir={tmp_path / 'run'}"]))
    assert flow.scores["kl_circle"] > flow.scores["kl_circle_floor"] and evaluate(flow.folder).scores == flow.scores
    predict(flow.folder, [pairs], tmp_path / "out", PredictOptions())
    assert (tmp_path / "out/study.html").exists()
