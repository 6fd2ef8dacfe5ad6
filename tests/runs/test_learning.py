"""The papers' own networks learn from their recipes' start, and a run says so when one does not."""

import math

import pytest
import torch
from lightning import Trainer
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.data import DataLoader, default_collate

import oneview
from oneview.cameras import transform_points
from oneview.config import load_config
from oneview.datamodules.photos.dataset import Photos
from oneview.datamodules.sampling import Draw
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.datamodules.synthetic_shapes.dataset import ShapePairs, ShapesConfig
from oneview.lightning_modules.unsup3d.model import Factors, Rendering
from oneview.lightning_modules.unsup3d.scores import batch_signals, depth_errors, roughness, training_failures
from oneview.lightning_modules.visual_dynamics.config import LossConfig
from oneview.lightning_modules.visual_dynamics.losses import scheduled_share
from oneview.runs import train

NARROW = ["preset=small", "data.batch_size=8", "data.generate={train: 2000, held_out: 2}", "model.sampling.samples=2"]
NARROW += ["model.pyramid={scales: 1, segments: 4, image_width: 4, motion_width: 2, decoder_width: 8}"]
QUIET = ["wandb.mode=disabled", "trainer={accelerator: cpu, devices: 1, enable_progress_bar: false}"]


def quiet_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
    return Trainer(accelerator="cpu", **quiet, **options)


def scores_of(module, data):
    return quiet_trainer().test(module, data, verbose=False)[0]


def unsup3d(*overrides):
    return oneview.build("unsup3d_synface", "preset=small", *overrides)[0]


def test_depth_starts_smoother_and_convex_with_the_dome():
    image = torch.rand(2, 3, 64, 64) * 2 - 1
    signals = {}
    for dome in (0, 0.7):
        model = unsup3d(f"model.dome={dome}").model
        factors = model(image)
        signals[dome] = batch_signals(factors, model.render(factors), 60)
    assert signals[0.7]["roughness_degrees"] < 0.7 * signals[0]["roughness_degrees"]
    assert signals[0.7]["convexity"] > 0.01 > signals[0]["convexity"]


@pytest.mark.parametrize(
    ("degrees", "step", "steps", "is_named"),
    [(50, 1000, 12_000, True), (8, 1000, 12_000, False), (50, 400, 12_000, False), (50, 1000, 80_000, False)],
)
def test_ripples_are_named_once_they_should_have_gone(degrees, step, steps, is_named):
    assert ("rippled depth" in training_failures({"roughness_degrees": degrees}, step, steps)) == is_named


@pytest.mark.parametrize("stored_dome", [None, 0, 0.3])
@pytest.mark.parametrize("load", ["load_state_dict", "start_from"])
def test_weights_keep_their_own_dome_under_a_recipe_with_another(load, stored_dome):
    source = unsup3d(f"model.dome={stored_dome or 0}", "seed=1")
    weights = source.state_dict()
    if stored_dome is None:
        del weights["model.dome"]
    module = unsup3d("model.dome=0.7")
    module.start_from(weights, {}) if load == "start_from" else module.load_state_dict(weights)
    image = torch.rand(1, 3, 64, 64)
    assert_close(module(image).depth, source(image).depth)


def test_roughness_of_a_corrugation():
    tilt = math.radians(20) * (-1.0) ** torch.arange(16).expand(16, 16)
    normals = torch.stack([tilt.sin(), 0 * tilt, tilt.cos()])[None]
    assert roughness(normals).item() == pytest.approx((40 + 0) / 2, abs=0.02)


@pytest.mark.parametrize(("yaws", "named"), [([55, -58, 10, 0], ["pose at its limit"]), ([55, -40, 10, 0], [])])
def test_a_pose_at_its_limit_is_named(yaws, named):
    model = unsup3d().model
    depth = torch.ones(4, 64, 64)
    view = torch.zeros(4, 6)
    view[:, 1] = torch.tensor(yaws).deg2rad()
    rendering = Rendering(model.camera.normals(depth), None, model.camera.reproject(depth, view), None)
    signals = batch_signals(Factors(depth, None, view, None), rendering, 60)
    assert list(training_failures(signals, 200, 1000)) == named


def test_the_kl_weight_is_held_and_then_rises():
    shares = [scheduled_share(LossConfig(hold=0.4, warmup=0.09), step, 100) for step in (0, 39, 40, 44, 49, 99)]
    assert shares == pytest.approx([0.003, 0.003, 0.1, 0.5, 1, 1])


def test_the_head_start_reads_the_difference():
    def first_filters(head_start):
        module, _ = oneview.build("dynamics_shapes", *NARROW, f"model.pyramid.head_start={head_start}")
        return module.model.network.motion_encoder[0][0].weight

    first, second = torch.rand(2, 1, 3, 8, 8)
    expected = F.conv2d(torch.cat([first, 4 * (second - first)], 1), first_filters(False))
    assert_close(F.conv2d(torch.cat([first, second], 1), first_filters(True)), expected)


def test_the_pyramid_uses_its_code():
    widths = "model.pyramid={segments: 8, image_width: 8, motion_width: 4, decoder_width: 16}"
    module, data = oneview.build("dynamics_shapes", *NARROW, widths, "data.batch_size=16", "model.loss.hold=0.6")
    quiet_trainer(max_steps=600).fit(module, data)
    model = module.eval().model
    pairs = ShapePairs(ShapesConfig(held_out=64), "test", 32).__getitems__(range(64))
    codes = model.encode_motion(pairs.first, pairs.second).mean
    with_own = F.mse_loss(model.move(model.segment(pairs.first), codes), pairs.second)
    with_anothers = F.mse_loss(model.move(model.segment(pairs.first), codes.roll(1, 0)), pairs.second)
    assert with_own < 0.8 * with_anothers


def lit_reliefs(camera, count):
    """Return frontal pictures of a symmetric relief, each of its own colour and light, and its depth."""
    y, x = torch.meshgrid(torch.linspace(-1, 1, 64), torch.linspace(-1, 1, 64), indexing="ij")
    nose = (-(x.square() + y.square()) / 0.08).exp()
    sockets = (-((x.abs() - 0.5).square() + (y + 0.4).square()) / 0.08).exp()
    depth = (0.985 + 0.03 * (x.square() + y.square()) - 0.025 * nose + 0.015 * sockets)[None]
    lights = F.normalize(F.pad(1.6 * torch.rand(count, 2) - 0.8, (0, 1), value=1))
    shading = 0.3 + 0.7 * (camera.normals(depth) * lights[..., None, None]).sum(1, keepdim=True).relu()
    return 2 * shading * (0.5 + 0.4 * torch.rand(count, 3, 1, 1)) - 1, depth


def test_the_papers_unsup3d_networks_improve_their_depth():
    module = unsup3d("model.width={depth: 8, albedo: 4, confidence: 4, view: 4, light: 8}", "model.optimizer.lr=0.002")
    camera = module.model.camera
    images, truth = lit_reliefs(camera, 2400)
    inside = F.pad(torch.ones(1, 52, 52, dtype=torch.bool), (6, 6, 6, 6))

    def normals_error():  # without turns, the pictures leave the relief's scale too free for `side_x100`
        return depth_errors(module(images[:16]).depth, truth, inside, camera)[1].mean()

    before = normals_error()
    batches = [Photos(batch) for batch in images.split(8)]
    quiet_trainer(max_steps=300).fit(module, DataLoader(batches, None, collate_fn=lambda batch: batch))
    assert normals_error() < 0.8 * before


def small_shapenet(renderings, *overrides):
    settings = [
        f"data.root={renderings}",
        "data={short_side: 64, flip: false, batch_size: 2}",
        "model.encoder.weights=random",
    ]
    settings += ["model.encoder.frozen_stages=5", "model.mesh={points: 500, start_after: 30, regions_per_image: 1}"]
    module, data = oneview.build("meshrcnn_shapenet", "preset=small", *settings, "model.optimizer.lr=0.003", *overrides)
    data.parts["test"] = data.parts["train"] = data.parts["val"]  # three shapes, to be learnt by heart
    return module, data


def test_the_shapenet_model_fits_and_refining_helps(renderings):
    module, data = small_shapenet(renderings, "model.voxel={size: 24, channels: 32}")
    quiet_trainer(max_steps=200).fit(module, data)
    scores = scores_of(module, data)
    assert scores["test/f1_0.5"] > 45
    assert scores["test/chamfer"] < 0.7 * scores["test/chamfer_cubified"]


def test_silhouettes_alone_teach_a_sphere(renderings):
    losses = "model.loss={chamfer: 0, normal: 0, silhouette: 0.1, bending: 0.01}"
    module, data = small_shapenet(
        renderings, "data.other_views=1", "model={mesh.sphere: 2, optimizer.lr: 0.001}", losses
    )
    batch = default_collate([data.dataset("train")[Draw(number, 0)] for number in range(3)])
    before = module.losses(batch)["silhouette"]
    quiet_trainer(max_steps=100).fit(module, DataLoader([batch] * 100, None))
    assert module.losses(batch)["silhouette"] < 0.7 * before


@pytest.mark.parametrize("seed", [0, 1])  # the second is mirrored
def test_the_other_views_show_the_same_shape(renderings, seed):
    _, data = oneview.build("meshrcnn_shapenet", "preset=small", f"data.root={renderings}", "data.other_views=1")
    views = data.dataset("train")[Draw(2, seed)]
    points = transform_points(views.points, views.to_other_views[0])
    columns, rows, _ = (points / points[:, 2:] @ r2n2_intrinsics(64).T).round().long().clamp(0, 63).T
    assert (views.silhouettes[0, rows, columns] > 0).float().mean() > 0.99
    assert not torch.allclose(points, views.points, atol=0.01)


def test_an_unused_code_is_named_once_during_training(tmp_path, capsys):
    settings = ["model.pyramid={head_start: false, kernel: 1}", "model.loss={kl: 1, hold: 0, warmup: 0}"]
    settings += ["data.batch_size=2", "model.optimizer.lr=0.01", "trainer.max_steps=240", f"run.dir={tmp_path}"]
    train(load_config("dynamics_shapes", [*NARROW, *QUIET, *settings]))
    printed = capsys.readouterr().out
    assert printed.count("unused code") == 1
    assert "Warning at step 200: unused code" in printed
