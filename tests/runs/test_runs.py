import csv
import json
import os
import shutil
from importlib.util import find_spec
from itertools import product

import pytest
import torch
from lightning import Callback
from torch.testing import assert_close

from oneview.config import load_config
from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
from oneview.datamodules.symmetric.generate import SubjectsConfig, generate_subjects
from oneview.datamodules.synthetic_shapes.generate import ShapeFilesConfig, generate_shapes
from oneview.errors import InputError
from oneview.experiments import experiments
from oneview.lightning_modules.meshrcnn.objects.scores import ShapeNetScores
from oneview.runs import evaluate, load_run, train

QUIET = ["wandb.mode=disabled", "trainer.enable_progress_bar=false"]


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    settings = ["trainer.max_steps=5", "trainer.val_check_interval=2", "trainer.log_every_n_steps=1"]
    settings += [
        "run.pictures_every_steps=4",
        f"run.dir={tmp_path_factory.mktemp('run')}",
        "model.detector.detections=3",
    ]
    return train(load_config("meshrcnn_pix3d", [*tiny, *QUIET, *settings]))


def small_scenes(name, root, request):
    if "shapenet" in name:
        shutil.copytree(request.getfixturevalue("renderings"), root)
    elif "manifest" in name:
        generate_mesh_scenes(root, MeshScenesConfig(request.getfixturevalue("own_meshes"), scenes=3, side=64))
    else:
        shutil.copytree(request.getfixturevalue("furniture"), root)
        for path, split in product(list(root.glob("pix3d_generated_t*.json")), ("s1", "s2")):
            shutil.copy(path, root / path.name.replace("generated", split))
    settings = ["model.detector.weights=random", "model.detector.frozen_norm=false", "model.detector.detections=1"]
    settings += ["model.encoder.weights=random", "model.mesh.start_after=0", "data.device_batch_size=2"]
    settings += ["model.detector.test_candidates=20", "model.detector.proposals=20"]
    generated = "data.generate={train_shapes: 2, val_shapes: 1, test_shapes: 1, side: 64}"
    return [*settings, "data.short_side=64", *[generated] * name.endswith("_demo")]


def small_photos(name, root, request):
    generate_subjects(root, SubjectsConfig(train=1, held_out=1, side=256))  # large enough for each experiment's crop
    generated = "data.generate={train: 2, held_out: 1}"
    return ["model.loss.feature_weights=random", *[generated] * name.endswith("_demo")]


def small_pairs(name, root, request):
    generate_shapes(root, ShapeFilesConfig(train=2, held_out=1, size=32))
    return ["model.sampling.samples=2", *["data.generate={train: 2, held_out: 1}"] * (name != "dynamics_video")]


@pytest.mark.parametrize("name", experiments())
def test_every_shipped_experiment_takes_a_step_at_its_shipped_size(name, tmp_path, request):
    small = {"meshrcnn": small_scenes, "unsup3d": small_photos, "dynamics": small_pairs}
    prepare = small.get(name.partition("_")[0], lambda *_: [])
    settings = [*prepare(name, tmp_path / "data", request), *QUIET, "trainer.fast_dev_run=true", "trainer.devices=1"]
    generates = name.endswith("_demo") or name == "dynamics_shapes"
    settings += [f"data.root={tmp_path / ('generated' if generates else 'data')}", f"run.dir={tmp_path / 'run'}"]
    settings += ["data.batch_size=2", "data.workers=0"]
    result = train(load_config(name, settings))
    assert result.scores["images"] >= 1 and list(result.folder.glob("media/final/*.png"))
    assert torch.load(result.folder / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 1
    shutil.rmtree(result.folder)  # a full-size run takes half a gigabyte


def test_epochs_become_steps(masks, tmp_path):
    settings = ["preset=cpu", "trainer.max_steps=null", "trainer.max_epochs=2", "data.batch_size=3", "data.crop=null"]
    train(
        load_config(
            "unsup3d_synface", [*settings, *QUIET, "trainer.devices=1", f"data.root={masks}", f"run.dir={tmp_path}"]
        )
    )
    assert torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["global_step"] == 3


def test_the_run_folder(run):
    scores = json.loads((run.folder / "scores.json").read_text())
    assert scores == run.scores and {"ap_box", "ap_mask", "ap_mesh", "ap_mesh_bed", "f1_0.3"} <= set(scores)
    assert all(isinstance(value, int | float) for value in scores.values())
    with (run.folder / "metrics.csv").open() as file:
        history = list(csv.DictReader(file))
    assert [int(row["step"]) for row in history if row["train/chamfer"]] == [0, 1, 2, 3, 4]
    assert len([row for row in history if row["val/ap_mesh"]]) == 3  # after steps 2, 4 and the last
    for name in ("media/step_000004/scenes.png", "media/final/scenes.png", "media/final/true_0.glb"):
        assert (run.folder / name).stat().st_size > 0


def test_the_stored_config_reruns_to_the_same_weights(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    again = train(load_config(str(run.folder / "config.yaml")))
    assert again.folder.as_posix() == "runs/meshrcnn_pix3d/0001"
    assert_close(load_run(again.folder)[0].state_dict(), load_run(run.folder)[0].state_dict(), atol=0, rtol=0)


def test_eval_repeats_the_scores_and_leaves_the_runs_own(run):
    assert evaluate(run.folder).scores | {"skipped_train": 0} == run.scores
    other = evaluate(run.folder / "checkpoints/last.ckpt", ["data.split=all", "trainer.limit_test_batches=2"])
    assert other.folder.parent == run.folder / "evals" and other.scores["images"] == 2
    assert json.loads((run.folder / "scores.json").read_text()) == run.scores


def test_a_run_is_never_overwritten(run):
    with pytest.raises(InputError, match=r"never overwritten. There, model.loss.edge is 1.0, not 0.0\. "):
        train(load_config(str(run.folder / "config.yaml"), [f"run.dir={run.folder}", "model.loss.edge=0"]))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.root=/no/such/folder", "Pix3D is not in"),
        ("trainer.accumulate_grad_batches=3", "global batch"),
        ("trainer.strategy=fast", "Lightning refuses"),
        ("model.voxel.size=9", "must be even"),
        ("model.detector.backbone=convnext_tin", "Did you mean convnext_tiny?"),
        ("trainer.overfit_batches=0.05", "leaves none of the 4 batches"),
        ("run.init_from=nowhere", "has no checkpoint"),
        *[("kernels.backend=pytorch3d", "PyTorch3D is not installed")] * (not find_spec("pytorch3d")),
    ],
)
def test_a_refused_run_leaves_no_folder(tiny, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        train(load_config("meshrcnn_pix3d", [*tiny, *QUIET, override, f"run.dir={tmp_path / 'run'}"]))
    assert not (tmp_path / "run").exists()


def test_more_devices_than_samples_is_refused(run):
    with pytest.raises(InputError, match="test part has 7 samples for 8 devices"):
        evaluate(run.folder, ["trainer.accelerator=cpu", "trainer.devices=8", "data.batch_size=8"])


@pytest.mark.parametrize(
    ("precision", "algorithm"), [("32-true", "norm"), ("bf16-mixed", "norm"), ("32-true", "value")]
)
def test_a_step_is_no_longer_than_clipping_allows(masks, tmp_path, precision, algorithm):
    class Snapshot(Callback):
        def on_train_start(self, trainer, module):
            self.weights = torch.cat([weight.detach().flatten() for weight in module.parameters()])

        def on_train_end(self, trainer, module):
            self.step = torch.cat([weight.detach().flatten() for weight in module.parameters()]) - self.weights

    settings = ["preset=cpu", "data.crop=null", "data.batch_size=2", "trainer.devices=1", "trainer.fast_dev_run=true"]
    settings += ["model.optimizer={name: sgd, lr: 1, warmup: 0, decay: 0}", "trainer.gradient_clip_val=0.01"]
    settings += [f"trainer.precision={precision}", f"trainer.gradient_clip_algorithm={algorithm}"]
    train(
        load_config("unsup3d_synface", [*settings, *QUIET, f"data.root={masks}", f"run.dir={tmp_path}"]),
        [seen := Snapshot()],
    )
    length = seen.step.double().norm() if algorithm == "norm" else seen.step.abs().max()
    assert length.item() == pytest.approx(0.01, rel=1e-2)


def test_best_ckpt_has_the_weights_of_the_highest_validation_score(papers, tmp_path, monkeypatch):
    class Remember(Callback):
        def on_validation_start(self, trainer, module):
            weights.append({name: value.clone() for name, value in module.state_dict().items()})

        def on_test_start(self, trainer, module):
            self.scored = module.state_dict()

    def compute(metric):
        return real_compute(metric) | {"f1_0.3": torch.tensor([10.0, 30, 20, 25][len(weights) - 1])}

    weights, real_compute = [], ShapeNetScores.compute
    monkeypatch.setattr(ShapeNetScores, "compute", compute)
    name, *settings = papers["shapenet"]
    settings += ["trainer.max_steps=4", "trainer.val_check_interval=1", "trainer.limit_test_batches=1"]
    train(load_config(name, [*settings, f"run.dir={tmp_path}"]), [seen := Remember()])
    best, last = (load_run(tmp_path / f"checkpoints/{name}.ckpt")[0].state_dict() for name in ("best", "last"))
    assert_close([best, seen.scored, last], [weights[1], weights[1], weights[3]], atol=0, rtol=0)
    assert not all(map(torch.equal, best.values(), last.values(), strict=True))


def test_bad_checkpoints(run, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"oneview": Trap()}, tmp_path / "trap.ckpt")
    torch.save({"oneview": {"format": 99, "version": "9.0"}, "state_dict": {}}, tmp_path / "new.ckpt")
    for name, message in (("trap.ckpt", "not a oneview checkpoint"), ("new.ckpt", "newer oneview 9.0"), ("", "has no")):
        with pytest.raises(InputError, match=message):
            load_run(tmp_path / name)
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(InputError, match="do not fit"):
        load_run(run.folder, ["model.mesh.channels=5"])


def test_accumulation_sees_the_same_samples_in_each_step(tiny, tmp_path):
    class Record(Callback):
        def on_train_batch_start(self, trainer, module, batch, index):
            seen[-1].extend((trainer.global_step, scene.number) for scene in batch)

    seen = []
    for size in (2, 1):
        seen.append([])
        settings = ["trainer.max_steps=3", "trainer.limit_val_batches=0", "trainer.limit_test_batches=1"]
        settings += [f"data.device_batch_size={size}", f"run.dir={tmp_path / str(size)}"]
        train(load_config("meshrcnn_pix3d", [*tiny, *QUIET, *settings]), [Record()])
    assert seen[0] == seen[1] and [step for step, _ in seen[0]] == [0, 0, 1, 1, 2, 2]
