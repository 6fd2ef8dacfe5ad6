"""A run knows what it was trained and scored on."""

import csv
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from lightning import Callback
from PIL import Image

import oneview
from oneview.config import load_config
from oneview.errors import InputError, StoppedError
from oneview.lightning_modules.writer import PredictOptions
from oneview.runs import check_data, evaluate, predict, train

SMALL = ["preset=cpu", "data.batch_size=2", "trainer.max_steps=2", "trainer.devices=1", "wandb.mode=disabled"]


def write_photos(folder, count, seed=0, size=(40, 50)):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for number in range(count):
        Image.fromarray(random.integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(folder / f"{number}.png")
    return folder


def train_on(root, folder, *more, callbacks=()):
    return train(load_config("unsup3d_folder", [*SMALL, f"data.root={root}", f"run.dir={folder}", *more]), callbacks)


def read_samples(folder):
    with (folder / "samples.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home") / "${x} é"


@pytest.fixture(scope="module")
def run(home):
    return train_on(write_photos(home / "photos", 20), home / "run", "data.crop=[10, 4, 20, 20]")


def test_the_folder_says_what_was_scored_and_what_was_not(run, home):
    record = json.loads((run.folder / "run.json").read_text())
    assert {name: part["samples"] for name, part in record["data"].items()} == {"train": 16, "val": 2, "test": 2}
    assert record["skipped_scores"]["side_x100"] == "this data has no true depth"
    assert not record["papers_network"] and "template" in record["network"]
    rows = read_samples(run.folder)
    assert len(rows) == 2 and Path(rows[0]["sample"]).parent == home / "photos" and "side_x100" not in rows[0]
    assert np.mean([float(row["convexity"]) for row in rows]) == pytest.approx(run.scores["convexity"], rel=1e-5)
    assert run.scores["trained_on"] == 0


@pytest.mark.parametrize("paper", ["pix3d", "shapenet", "dynamics"])
def test_each_paper_scores_each_sample(papers, paper, tmp_path):
    name, *settings = papers[paper]
    result = train(load_config(name, [*settings, "trainer.max_steps=1", f"run.dir={tmp_path}"]))
    rows = read_samples(tmp_path)
    assert len({row["sample"] for row in rows}) == 7
    if paper == "dynamics":
        worst = min(
            np.mean([float(row[f"on_axis_share_{shape}"]) for row in rows])
            for shape in ("circle", "triangle", "square")
        )
        assert worst == pytest.approx(result.scores["on_axis_share"])
    else:
        assert np.mean([float(row["f1_0.5"]) for row in rows]) == pytest.approx(result.scores["f1_0.5"], abs=1e-4)
        assert rows[0]["label"] == "bed"


def test_eval_counts_the_samples_that_were_trained_on(run, home, tmp_path, capsys):
    shutil.copytree(home / "photos", tmp_path / "moved/cats")
    moved = evaluate(run.folder, [f"data.root={tmp_path / 'moved'}"])
    assert moved.scores["trained_on"] == 0 and moved.scores["convexity"] == run.scores["convexity"]

    write_photos(tmp_path / "moved/new", 3, seed=1)
    whole = evaluate(run.folder / "checkpoints/best.ckpt", [f"data.root={tmp_path / 'moved'}", "data.split=all"])
    assert (whole.scores["images"], whole.scores["trained_on"]) == (23, 16)
    assert "16 of the 23 were trained on" in capsys.readouterr().out


def test_a_fine_tuned_run_remembers_what_its_start_saw(run, home, tmp_path):
    shutil.copytree(home / "photos", tmp_path / "data/test")
    write_photos(tmp_path / "data/train", 2, seed=2)
    assert train_on(tmp_path / "data", tmp_path / "run", f"run.init_from={run.folder}").scores["trained_on"] == 16


def test_eval_needs_only_the_test_part_and_a_crop_that_is_meant_for_it(run, tmp_path):
    write_photos(tmp_path / "data/Test", 3, seed=3, size=(90, 60))
    with pytest.raises(InputError, match=r"is for pictures of \[40, 50\].*data\.crop=null"):
        evaluate(run.folder, [f"data.root={tmp_path / 'data'}"])
    (tmp_path / "data/train").mkdir()
    (tmp_path / "data/train/damaged.png").touch()
    assert evaluate(run.folder, [f"data.root={tmp_path / 'data'}", "data.crop=null"]).scores["images"] == 3


def test_continuing_on_changed_data_is_refused(tmp_path):
    class Stop(Callback):
        def on_train_batch_start(self, *_):
            signal.raise_signal(signal.SIGUSR1)

    root = write_photos(tmp_path / "${x}", 10)
    with pytest.raises(StoppedError):
        train_on(root, tmp_path / "run", callbacks=[Stop()])
    original = (root / "0.png").read_bytes()
    Image.new("RGB", (40, 50)).save(root / "0.png")
    with pytest.raises(InputError, match=r"data has changed since .* part has other files"):
        train_on(root, tmp_path / "run")
    (root / "0.png").write_bytes(original)
    assert train_on(root, tmp_path / "run").scores["images"] == 1


@pytest.mark.parametrize("name", ["unsup3d_demo", "dynamics_demo", "meshrcnn_demo", "meshrcnn_shapenet_demo"])
def test_a_demo_neither_writes_into_nor_ignores_the_users_folder(name, tmp_path):
    write_photos(tmp_path / "cats", 2)
    with pytest.raises(InputError, match=r"holds files of yours.*data\.generate=null"):
        oneview.build(name, f"data.root={tmp_path}")
    assert len(list(tmp_path.rglob("*"))) == 3


def test_a_detectors_classes_cannot_be_reordered(papers, tmp_path):
    name, *settings = papers["pix3d"]
    classes = load_config(name).data.classes
    train(load_config(name, [*settings, "trainer.fast_dev_run=true", f"run.dir={tmp_path}"]))
    with pytest.raises(InputError, match="whose order its weights depend on"):
        evaluate(tmp_path, [f"data.classes={classes[::-1]}"])
    assert oneview.load(tmp_path, f"data.classes={['cot', *classes[1:]]}").data.classes[0] == "cot"


def test_predict_adapts_the_runs_crop_and_names_each_source(run, tmp_path):
    sizes = {"a/cat": (40, 50), "b/cat": (400, 500), "b/cat_2": (400, 300)}
    for name, size in sizes.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(tmp_path / f"in/{name}.png")
    predict(run.folder, [tmp_path / "in", tmp_path / "in/a/cat.png"], tmp_path / "out", PredictOptions(animations=0))
    found = {
        folder.name: (
            (folder / "source.txt").read_text().strip(),
            json.loads((folder / "view.json").read_text())["crop"],
        )
        for folder in tmp_path.glob("out/*/")
    }
    assert found == {
        "a_cat_png": (f"{tmp_path}/in/a/cat.png", [10, 4, 20, 20]),
        "b_cat_png": (f"{tmp_path}/in/b/cat.png", [100, 40, 200, 200]),
        "cat_2": (f"{tmp_path}/in/b/cat_2.png", [0, 50, 300, 300]),
    }


def test_a_celeba_model_finds_the_face_in_a_larger_photo():
    from skimage.data import astronaut

    model, _ = oneview.build("unsup3d_celeba", "preset=cpu", "data={crop: [81, 35, 108, 108], source_size: [178, 218]}")
    photo = Image.fromarray(astronaut()).resize((1024, 1024))
    framed, by_hand = (model.eval().predict(photo, crop=crop).image for crop in ("own", [150, 350, 190, 190]))
    assert (framed - by_hand).abs().mean() < 0.6 * (framed - model.predict(photo, crop=None).image).abs().mean()


def test_a_long_list_of_problems_is_cut_and_kept_in_a_file(tmp_path):
    (tmp_path / "img_align_celeba").mkdir()
    (tmp_path / "list_eval_partition.txt").write_text("".join(f"{number}.jpg 0\n" for number in range(30)))
    with pytest.raises(InputError, match="30 of 30 train images") as raised:
        check_data(load_config("unsup3d_celeba", [f"data.root={tmp_path}", f"run.dir={tmp_path / 'check'}"]))
    assert str(raised.value).count("is missing") == 10 and str(raised.value).endswith("and 20 more")
    assert (tmp_path / "check/problems.txt").read_text().count("is missing") == 30
