import math
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.transforms.functional import to_tensor

from oneview.config import load_config
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.synthetic_shapes.dataset import ShapePairs, ShapesConfig
from oneview.datamodules.synthetic_shapes.shapes import Layout, coverage, draw_shapes, random_layouts, random_velocities
from oneview.lightning_modules.visual_dynamics.codes import CodeBank, Gaussians
from oneview.lightning_modules.visual_dynamics.flow_transfer.model import FlowTransfer
from oneview.lightning_modules.visual_dynamics.losses import kl_loss
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.lightning_modules.visual_dynamics.network import cross_convolve
from oneview.lightning_modules.visual_dynamics.scores import VideoScores, motion_scores
from oneview.lightning_modules.visual_dynamics.velocity import read_velocities


def build(*overrides, experiment="dynamics_demo"):
    config = load_config(experiment, overrides)
    return VisualDynamics(config.model, config.data)


def shapes(count, size=64):
    return ShapePairs(ShapesConfig(train=count), "train", size).__getitems__(range(count))


@pytest.mark.parametrize("kernel", [(5, 5), (1, 7), (3, 1)])
def test_cross_convolution_matches_a_plain_loop(kernel):
    maps, kernels = torch.randn(2, 3, 4, 6, 9).double().requires_grad_(), torch.randn(3, 4, *kernel).double()
    padded = F.pad(maps, (kernel[1] // 2,) * 2 + (kernel[0] // 2,) * 2)
    slow, kernels = torch.zeros_like(maps), kernels.requires_grad_()
    for sample, segment, y, x in product(*map(range, kernels.shape)):
        slow[:, sample, segment] += kernels[sample, segment, y, x] * padded[:, sample, segment, y : y + 6, x : x + 9]
    fast, weights = cross_convolve(maps, kernels), torch.randn_like(slow)
    assert_close(fast, slow)
    assert_close(*(torch.autograd.grad(result, (maps, kernels), weights) for result in (fast, slow)))


def test_a_one_hot_kernel_shifts_its_own_segment_exactly():
    maps, kernels = torch.rand(2, 2, 8, 8), torch.zeros(2, 2, 5, 5)
    kernels[..., 2, 2] = 1
    kernels[1, 0] = kernels[1, 0].roll((-1, 2), (0, 1))  # one up and two right of the middle
    expected = maps.clone()
    expected[1, 0] = F.pad(maps[1, 0, :-1, 2:], (0, 2, 1, 0))
    assert torch.equal(cross_convolve(maps, kernels), expected)


@torch.no_grad()
def test_the_default_has_the_papers_sizes():
    model, batch = build(experiment="dynamics_shapes").eval().model, shapes(1, 128)
    code, encoded = model.encode_motion(batch.first, batch.second).mean, model.network.encode_image(batch.first)
    scales = model.network.segments_and_kernels(encoded, code)
    assert code.shape == (1, 3200) and model.move(model.segment(batch.first), code).shape == (1, 3, 128, 128)
    assert [(s.shape[1:], k.shape[1:]) for s, k in scales] == [((32, n, n), (32, 5, 5)) for n in (64, 32, 16, 8)]


@pytest.mark.parametrize("method", ["vae", "deterministic", "autoencoder"])
@pytest.mark.parametrize("network", ["pyramid", "concatenated", "layers"])
def test_every_weight_is_trained_and_only_the_deterministic_model_repeats_itself(method, network):
    module, batch = build(f"model.method={method}", f"model.network={network}", "data.size=32"), shapes(4, 32)
    terms, _ = module.losses(batch, 1)
    sum(terms.values()).backward()
    assert ("kl" in terms) == (method == "vae")
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in module.parameters())  # for DDP
    assert all(part.grad.any() for part in module.parameters() if part.ndim > 1)
    futures = module.eval()(batch.first[0], 40)
    assert ((futures - futures[0]).abs().max() < 1e-6) == (method == "deterministic")
    assert torch.equal(futures, module(batch.first[0], 40))


@pytest.mark.parametrize("network", ["pyramid", "layers"])
def test_it_overfits_a_few_pairs(network):
    module, batch = build(f"model.network={network}", "data.size=32", "model.layers.reach=3"), shapes(4, 32)
    optimizer = torch.optim.Adam(module.parameters(), 0.005)
    for _ in range(80):
        optimizer.zero_grad()
        terms, signals = module.losses(batch, 0)
        sum(terms.values()).backward()
        optimizer.step()
    assert signals["squared_error"] < 0.4 * (batch.second - batch.first).square().mean()


def test_the_kl_term():
    codes = Gaussians(torch.randn(5, 3), torch.rand(5, 3) + 0.1)
    normal = torch.distributions.Normal
    assert_close(kl_loss(codes), torch.distributions.kl_divergence(normal(*codes), normal(0, 1)).sum(1).mean())


def test_the_bank_keeps_the_latest_codes_and_samples_only_those():
    bank, generator = CodeBank(4, 1), torch.Generator()
    for added, kept in (([1, 2, 3], {1, 2, 3}), ([4, 5], {2, 3, 4, 5}), ([6] * 9, {6})):
        bank.add(Gaussians(torch.tensor(added).float()[:, None], torch.zeros(len(added), 1)))
        assert set(bank.sample(200, generator).flatten().tolist()) == kept


def test_the_prior_ignores_the_bank():
    codes = build("model.sampling.source=prior").model.sample_codes(2000, torch.Generator().manual_seed(0))
    assert abs(codes.mean()) < 0.03 and abs(codes.std() - 1) < 0.03


@pytest.mark.parametrize("size", [64, 128])
def test_the_reader_recovers_any_motion_from_true_frames(size):
    layout = random_layouts(200, size, np.random.default_rng(1))
    velocities = (torch.rand(200, 3, 2) - 0.5) * size / 6  # these follow no rule
    moved = layout.moved(velocities)
    errors = (read_velocities(layout, (draw_shapes(moved, size) * 255).round() / 255) - velocities).norm(dim=2)
    back, middle, front = coverage(moved, size).unbind(1)
    seen = torch.stack([back * (1 - middle) * (1 - front), middle * (1 - front), front], 1).sum((2, 3))
    assert errors[seen > 0.2 * coverage(layout, size).sum((2, 3))].quantile(0.99) < 0.1 and errors.median() < 0.02


def test_the_reader_on_a_frame_that_pillow_drew():
    colors = torch.tensor([[220, 220, 200], [250, 0, 0], [0, 200, 50], [20, 20, 220]])
    layout = Layout(
        torch.tensor([[[15.5, 15.5], [45.5, 20.5], [30.5, 47.5]]]), torch.full((1, 3), 8.0), colors[None] / 255
    )
    fills = list(map(tuple, colors.tolist()))
    pen = ImageDraw.Draw(picture := Image.new("RGB", (512, 512), fills[0]))
    pen.circle((8 * 16, 8 * 19), 64, fills[1])
    pen.polygon([(8 * 35.5, 8 * 14), (8 * 51.5, 8 * 14), (8 * 43.5, 8 * 30)], fills[2])
    pen.rectangle((8 * 27, 8 * 38, 8 * 43 - 1, 8 * 54 - 1), fills[3])
    read = read_velocities(layout, to_tensor(picture.reduce(8))[None])
    assert_close(read[0], torch.tensor([[0, 3], [-2.5, 1], [4, -2]]), atol=0.15, rtol=0)


def test_motion_scores_of_known_motions():
    true = random_velocities(20_000, 64, np.random.default_rng(5))
    right = motion_scores(true)
    assert max(value for name, value in right.items() if name.startswith("kl")) < 0.02
    assert right["on_axis_share"] == 1 and right["circle_triangle_correlation"] > 0.9999
    assert right["speed_spread_ratio"] == pytest.approx(1, abs=0.02)

    still = motion_scores(0 * true)
    assert still["speed_spread_ratio"] == 0 and still["circle_triangle_correlation"] == 0
    # 38 empty inner bins and two empty half bins, each with the pseudo-count alone, and one full bin.
    empty = 0.1 / (20_000 + 168.1)
    by_hand = 38 / 40 * math.log(1 / 40 / empty) + 1 / 40 * math.log(1 / 80 / empty) + 1 / 40 * math.log(1 / 40)
    assert still["kl_square"] == pytest.approx(by_hand, rel=0.01)

    wrong = true.clone()
    wrong[:, 1] = true[:, 1].roll(1, 0)
    wrong[:5000, 2, 1] = 1.1
    scores = motion_scores(wrong)
    assert scores["on_axis_share"] == 0.75 and abs(scores["circle_triangle_correlation"]) < 0.03
    assert scores["kl_triangle"] < 0.02 and scores["kl_circle_triangle"] > 3


def test_video_scores_by_hand():
    def grey(*levels):
        return torch.tensor(levels)[:, None, None, None].expand(-1, 3, 16, 16)

    scores = VideoScores(2)
    scores.update(Pairs(grey(0.4), grey(0.5), torch.zeros(1)), 0, grey(0.51, 0.31))
    expected = {"best_psnr": 40, "best_psnr_copy": 20, "diversity": 255 * 0.02**0.5, "best_ssim_copy": 0.4001 / 0.4101}
    assert {name: float(scores.compute()[name]) for name in expected} == pytest.approx(expected, rel=1e-3)


def test_flow_transfer_copies_the_motion_of_the_nearest_frames():
    textures = F.interpolate(torch.rand(2, 3, 8, 8), 32, mode="bicubic").clamp(0, 1)

    class Rolled(list):
        def __getitems__(self, rows):
            first = textures[[self[row] for row in rows]]
            second = [textures[self[row]].roll(2, 1 + self[row]) for row in rows]
            return Pairs(first, torch.stack(second), torch.tensor(rows))

    transfer = FlowTransfer(Rolled([0] * 10 + [1] * 10))
    for kind, texture in enumerate(textures):
        futures = transfer.sample(0.9 * texture, 3, torch.Generator())
        assert (futures - 0.9 * texture.roll(2, 1 + kind))[..., 6:-6, 6:-6].abs().mean() < 0.01
