import math

import pytest
import torch
from torch.testing import assert_close
from torchvision.models import vgg16

from oneview.cameras import rotation
from oneview.config import load_config
from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.unsup3d import losses, vgg
from oneview.lightning_modules.unsup3d.added_losses import contrast_loss
from oneview.lightning_modules.unsup3d.config import RenderConfig
from oneview.lightning_modules.unsup3d.geometry import Camera, Reprojection, view_matrices
from oneview.lightning_modules.unsup3d.model import Factors, Light, Rendering
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.prediction import photo_texture
from oneview.lightning_modules.unsup3d.scores import Unsup3DScores, score_tables, skipped_scores

CAMERA = Camera(64, RenderConfig())
NO_TEMPLATE = "model.template.enabled=false"
ABLATIONS = [
    "model.flip_albedo=false",
    "model.flip_depth=false",
    "model.light_model=false",
    "model.confidence=false",
    "model.supervised=true",
    "model.loss.feature=1",
    "model.loss.smooth=0.1",
]


def build(*overrides):
    config = load_config("unsup3d_synface", ["preset=cpu", "model.width={depth: 4, albedo: 4}", *overrides])
    return Unsup3D(config.model, config.data)


def plane(slope):
    """The depth map of z = 1 + slope x."""
    return (1 / (1 - slope * CAMERA.rays[..., 0]))[None]


def score(depth, truth, valid=None, keypoints=None):
    count, metric = len(depth), Unsup3DScores()
    valid = torch.ones_like(depth, dtype=torch.bool) if valid is None else valid
    image = torch.zeros(count, 3, 64, 64)
    batch = Photos(image, truth, None if truth is None else truth.mean(0), keypoints)
    rendering = Rendering(None, None, Reprojection(depth, valid, None), image)
    metric.update(batch, Factors(depth, image, torch.zeros(count, 6), None), rendering, CAMERA)
    return {name: value.item() for name, value in metric.compute().items()}


def test_the_papers_parameter_counts():
    config = load_config("unsup3d_celeba")
    networks = Unsup3D(config.model, config.data).model.named_children()
    counts = {name: sum(weight.numel() for weight in network.parameters()) for name, network in networks}
    assert counts == {"camera": 0, "depth": 12_979_648, "albedo": 12_982_848, "view": 1_739_776} | {
        "light": 1_739_264,
        "confidence": 7_678_208,
    }


def test_views_turn_about_the_pivot_x_first():
    view = torch.tensor([[0.3, -0.5, 0.8, 0.01, 0.02, 0.03]])
    (forward,), (inverse,) = view_matrices(view)
    x, y, z = (rotation(axis, math.degrees(angle)) for axis, angle in zip("xyz", view[0, :3], strict=True))
    assert_close(forward[:, :3], z @ y @ x)
    assert_close(forward @ torch.tensor([0, 0, 1, 1.0]), torch.tensor([0.01, 0.02, 1.03]))
    assert_close(inverse @ torch.tensor([0.01, 0.02, 1.03, 1]), torch.tensor([0, 0, 1.0]))


@pytest.mark.parametrize("samples", [1, 2])
def test_the_identity_pose_returns_the_input(samples):
    image, depth = torch.rand(1, 3, 64, 64), plane(0.8)
    seen = Camera(64, RenderConfig(samples)).reproject(depth, torch.zeros(1, 6))
    inner = (..., slice(1, -1), slice(1, -1))
    assert_close((seen.resample(image)[inner], seen.depth[inner]), (image[inner], depth[inner]), atol=2e-5, rtol=0)


def test_the_authors_offset_reads_half_a_pixel_on():
    seen = Camera(64, RenderConfig(authors_offset=True)).reproject(plane(0.8), torch.zeros(1, 6))
    assert seen.valid[0, :-1, :-1].all() and not seen.valid[0, -1].any() and not seen.valid[0, :, -1].any()
    assert_close(seen.depth[0, 5, :-1], (plane(0.8)[0, 5, 1:] + plane(0.8)[0, 5, :-1]) / 2)


def test_a_turned_wall_is_the_plane_that_geometry_says():
    seen = CAMERA.reproject(plane(0), torch.tensor([[0, 0.5, 0, 0, 0, 0]]))
    assert seen.valid.float().mean() == pytest.approx(math.cos(0.5), abs=0.05)
    assert_close(seen.depth[seen.valid], plane(-math.tan(0.5))[seen.valid])
    assert_close(
        CAMERA.normals(seen.depth)[0, :, 30, 30], torch.tensor([math.sin(0.5), 0, math.cos(0.5)]), atol=1e-4, rtol=0
    )


def test_only_depth_and_albedo_are_mirrored():
    light = Light(torch.tensor([0.2]), torch.tensor([0.5]), torch.tensor([[-0.6, 0, 0.8]]))
    albedo = torch.linspace(-1, 0, 64).expand(1, 3, 64, 64)
    model, factors = build(NO_TEMPLATE).model, Factors(plane(0.75), albedo, torch.zeros(1, 6), light)
    plain = model.render(factors)
    direct, mirrored = (one.image[0, 0, 30, 21].item() for one in (plain, model.render_flipped(factors, plain)))
    # The normal is (-0.6, 0, 0.8), and its mirror image meets the light at a cosine of 0.28.
    assert (direct, mirrored) == pytest.approx((1 / 3 * 0.7 - 1, 2 / 3 * 0.34 - 1), abs=1e-4)


def test_hand_worked_losses():
    rendered, target, mask = torch.full((1, 3, 4, 4), 0.5), torch.zeros(1, 3, 4, 4), torch.zeros(1, 1, 4, 4)
    sigma = torch.full((1, 1, 4, 4), 0.25)
    assert losses.pixel_loss(rendered, target, mask, sigma) == 0  # an empty mask
    mask[..., :2, :], rendered[..., 2:, :] = 1, 99
    assert losses.pixel_loss(rendered, target, mask, None) == 0.5
    assert losses.pixel_loss(rendered, target, mask, sigma) == pytest.approx(2 * 2**0.5 + math.log(0.25), abs=1e-4)
    cell = (..., slice(1), slice(1))
    assert losses.feature_loss(rendered[cell], target[cell], mask, sigma[cell]) == pytest.approx(
        2 + math.log(0.25), abs=1e-4
    )


def test_features_are_vgg16s_relu3_3_and_stay_out_of_checkpoints(monkeypatch):
    reference, features, image = vgg16(num_classes=1), vgg.VGGFeatures(), torch.rand(1, 3, 16, 16)
    monkeypatch.setattr(vgg, "timm_weights", lambda *_, **__: reference.state_dict())
    features.load_imagenet()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    assert_close(features(image * 2 - 1), reference.features[:16]((image - mean) / std))
    assert not features.state_dict()


@pytest.mark.parametrize(("aided", "bfloat16"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("ablation", ABLATIONS)
def test_each_key_changes_the_loss_and_trains_every_parameter(ablation, aided, bfloat16):
    totals = []
    for overrides in ([], [ablation]):
        torch.manual_seed(0)
        module = build(*overrides, *[] if aided else [NO_TEMPLATE])
        size = module.data.size
        for name, weight in module.named_parameters():
            if ".levels." in name:  # they start at zero, which is symmetric whatever the keys say
                torch.nn.init.normal_(weight, std=0.01)
        batch = Photos(torch.rand(2, 3, size, size) * 2 - 1, 1 + torch.rand(2, size, size) / 10)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            totals.append(sum(module.losses(batch, 0.5)[0].values()))
    totals[1].backward()
    assert totals[0] != totals[1] and totals[1].dtype == torch.float32
    assert all(weight.grad.isfinite().all() for weight in module.parameters())


@pytest.mark.parametrize("variant", [[], [NO_TEMPLATE]])
@pytest.mark.parametrize("size", [128, 256])
def test_a_larger_size_gives_larger_maps_that_still_fill_the_picture(size, variant):
    module = build(f"data.size={size}", "model.loss.feature=1", *variant)
    batch = Photos(torch.rand(2, 3, size, size) * 2 - 1)
    factors = module(batch.image)
    shapes = [
        tuple(maps.shape[1:]) for maps in (factors.depth, factors.albedo, factors.pixel_sigma, factors.feature_sigma)
    ]
    assert shapes == [(size, size), (3, size, size), (2, size, size), (2, size // 4, size // 4)]
    frontal = module.model.render(factors._replace(view=torch.zeros(2, 6)))
    assert frontal.reprojection.valid[:, 1:-1, 1:-1].all()
    sum(module.losses(batch, 0.5)[0].values()).backward()
    assert all(weight.grad.isfinite().all() for weight in module.parameters())


def test_the_templates_factors_mirror_as_the_image_does():
    module, image = build().eval(), torch.rand(2, 3, 64, 64)
    for level in [*module.model.template.depth.levels, *module.model.template.albedo.levels]:
        torch.nn.init.normal_(level, std=0.01)
    direct, mirrored = module(image), module(image.flip(-1))
    assert_close(mirrored.view, direct.view * torch.tensor([1, -1, -1, -1, 1, 1]))
    assert_close(mirrored.light.direction, direct.light.direction * torch.tensor([-1, 1, 1]))
    assert_close((direct.depth.flip(-1), direct.albedo.flip(-1)), (direct.depth, direct.albedo))
    assert not direct.depth[0].equal(direct.depth[1])


def test_retexturing_takes_what_the_photo_shows_and_mirrors_what_it_hides():
    model = build().model
    steps = torch.linspace(-1, 1, 64)
    albedo = (0.5 * torch.cos(5 * steps) * torch.sin(3 * steps)[:, None]).expand(1, 3, 64, 64)
    depth, view = 0.93 + 0.12 * steps.square().expand(1, 64, 64), torch.tensor([[0, 0.7, 0, 0, 0, 0]])
    factors = Factors(
        depth, albedo, view, Light(torch.tensor([0.5]), torch.tensor([0.4]), torch.tensor([[0.6, 0, 0.8]]))
    )
    inner = (..., slice(4, -4), slice(8, -8))
    assert 0.5 < model.camera.visible(depth, view)[inner].float().mean() < 0.9
    rendering = model.render(factors)
    texture = photo_texture(model.camera, rendering.image, factors._replace(albedo=0 * albedo), rendering.shading)
    assert (texture - albedo)[inner].abs().mean() < 0.02


def test_the_contrast_loss_sees_position_but_not_colour():
    image, mask = torch.zeros(1, 3, 64, 64), torch.ones(1, 1, 64, 64)
    image[..., 20:26, 30:36] = 1
    recoloured = image * torch.tensor([1, 0.9, 0.8])[:, None, None] - 0.5
    assert contrast_loss(recoloured, image, mask) < 0.01 * contrast_loss(image.roll(4, 3), image, mask)


def test_depth_scores():
    truth = plane(0).clone()
    truth[:, :, 42:] = 1.1  # the backdrop, which leaves columns 1 to 40 after erosion
    valid = (torch.arange(64) < 22).expand(1, 64, 64)
    assert score(1.05 * plane(0), truth)["side_x100"] == pytest.approx(0, abs=1e-3)
    scores = score(plane(1), truth, valid)
    assert scores["coverage"] == 0.5 and scores["mad_degrees"] == pytest.approx(45, abs=0.01)
    assert scores["side_x100"] == pytest.approx(100 * plane(1)[0, 0, 1:21].log().std(correction=0).item(), rel=1e-3)
    assert scores["side_x100_constant"] == scores["side_x100_mean_depth"] == 0
    nothing = score(plane(1), truth, ~torch.ones_like(valid))
    assert nothing["coverage"] == 0 and "side_x100" not in nothing


def test_keypoint_correlation_sums_over_keypoints():
    slopes = torch.tensor([-0.2, 0, 0.2])
    places = torch.tensor([[60.0, 5], [3, 9], [50, 50]]).expand(3, 3, 2)
    true = torch.stack([7 * slopes, slopes, slopes.abs()], 1)  # correlations of 1, -1 and 0
    scores = score(
        torch.cat([plane(slope) for slope in slopes]), None, keypoints=torch.cat([places, true[..., None]], 2)
    )
    assert scores["keypoint_correlation"] == pytest.approx(2, abs=0.02)


def test_collapses_and_skipped_scores_are_named():
    bowl = 1.05 - 8 * CAMERA.rays[..., :2].square().sum(2).expand(2, 64, 64)
    for depth, present, absent in ((plane(0).expand(2, 64, 64), "flat", "inside out"), (bowl, "inside out", "flat")):
        text = str([score_tables(score(depth, None), supervised=False), skipped_scores(score(depth, None))])
        assert (
            present in text
            and absent not in text
            and "one pose" in text
            and "one shape" in text
            and "no true depth" in text
        )
