"""Whole training steps, at the papers' sizes, on random inputs."""

from collections.abc import Callable, Iterator

import torch
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.plain import PlainDynamics, PlainUnsup3D
from benchmarks.rows import Row
from benchmarks.timing import timed
from benchmarks.workloads import balls
from oneview.cameras import centred_intrinsics
from oneview.config import load_config
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.photos.dataset import Photos
from oneview.datamodules.pix3d.dataset import Body, Scene
from oneview.datamodules.shapenet.dataset import Views
from oneview.lightning_modules.meshrcnn.scenes.detector import MASK_POOL
from oneview.lightning_modules.meshrcnn.scenes.proposals import Proposals
from oneview.lightning_modules.meshrcnn.scenes.targets import Targets
from oneview.lightning_modules.unsup3d.model import Factors, Light
from oneview.lightning_modules.visual_dynamics.network import cross_convolve
from oneview.meshes import Mesh, cubify
from oneview.papers import PAPERS
from oneview.runs.memory import keep_freed_memory
from oneview.runs.precision import has_native_bfloat16


def _module(experiment: str, device: str) -> nn.Module:
    torch.manual_seed(0)
    config = load_config(experiment)
    return PAPERS[config.paper].module(config.model, config.data).to(device)


def _step(module: nn.Module, losses: Callable[[], dict[str, Tensor]], ours: bool = True) -> float:
    """Time a step, in milliseconds, at a rate of 0 so that it repeats. Ours has the precision that a run has."""
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, 0, fused=ours or None)
    device = weights[0].device.type

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=ours and has_native_bfloat16(device)):
            total = sum(losses().values())
        total.backward()
        optimizer.step()

    return timed(step).milliseconds


def unsup3d(device: str, batch_size: int = 64) -> Iterator[Row]:
    module = _module("unsup3d_celeba", device)
    image = torch.rand(batch_size, 3, 64, 64, device=device) * 2 - 1
    with torch.no_grad():
        predicted = module(image)
    leaves = [tensor.requires_grad_() for tensor in (*predicted[:3], *predicted.light)]

    def render() -> None:
        factors = Factors(*leaves[:3], Light(*leaves[3:]))
        direct = module.model.render(factors)
        flipped = module.model.render_flipped(factors, direct)
        torch.autograd.grad(direct.image.sum() + flipped.image.sum(), leaves)

    ours = _step(module, lambda: module.losses(Photos(image), 0.5)[0])
    remark = f"{1000 * batch_size / ours:,.1f} images/s; rendering is {timed(render).milliseconds / ours:.1%}"
    for name, like_authors in (("plain, no rendering", False), ("the same with the authors' use of VGG", True)):
        plain = PlainUnsup3D(module.model, like_authors).to(device)
        theirs = _step(plain, lambda: plain.losses(image), ours=False)  # noqa: B023
        yield Row(f"Unsup3D's step, batch of {batch_size}", ours, name, theirs, remark)


def dynamics(device: str, batch_size: int = 32) -> Iterator[Row]:
    module = _module("dynamics_shapes", device)
    frames = torch.rand(2, batch_size, 3, 128, 128, device=device)
    maps = [torch.rand(batch_size, 32, side, side, device=device, requires_grad=True) for side in (64, 32, 16, 8)]
    kernels = torch.rand(batch_size, 32, 5, 5, device=device, requires_grad=True)

    def convolve() -> None:
        moved = [cross_convolve(level, kernels) for level in maps]
        torch.autograd.grad(moved, [*maps, kernels], moved)

    ours = _step(module, lambda: module.losses(Pairs(*frames, torch.arange(batch_size)), 1.0)[0])
    plain = PlainDynamics(module.model.network)
    remark = f"cross convolution is {timed(convolve).milliseconds:,.1f} ms"
    theirs = _step(plain, lambda: plain.losses(*frames), ours=False)
    yield Row(f"Visual Dynamics' step, batch of {batch_size}", ours, "plain", theirs, remark)


def _predict_balls(model: nn.Module, size: int, device: str) -> Mesh:
    """Replace the voxel head's answer by a shape of the usual size, as an untrained one fills the grid."""
    logits = 100 * balls(1, size).to(device) - 50
    model.voxel_head.register_forward_hook(lambda layer, inputs, output: output + logits)
    return cubify(balls(1, size)).unpack()[0]


def shapenet(device: str, batch_size: int = 8) -> Iterator[Row]:
    module = _module("meshrcnn_shapenet", device)
    ball = _predict_balls(module.model, 48, device)
    normals = F.normalize(torch.randn(batch_size, 20_000, 3), dim=2)
    numbers = torch.arange(batch_size)
    image = torch.randint(256, (batch_size, 3, 137, 137), dtype=torch.uint8)
    points = 0.25 * normals + torch.tensor([0, 0, 1])
    solids = torch.zeros(batch_size, 64, 64, 64, dtype=torch.bool)
    views = Views(
        numbers, image, numbers, points, normals, solids, torch.eye(3, 4).repeat(batch_size, 1, 1), 1.0 + numbers
    )
    views = move_data_to_device(views, device)
    whole = _step(module, lambda: module.losses(views))
    alone = _step(module, lambda: module.losses(views, False))
    work = f"ShapeNet step, {batch_size} meshes of {len(ball.vertices):,} vertices"
    yield Row(work, whole, "its backbone and voxel head alone", alone, f"{whole / alone:.2f} times as long")


def pix3d(device: str, batch_size: int = 2, side: int = 800) -> Iterator[Row]:
    module = _module("meshrcnn_pix3d", device)
    model = module.model
    vertices, faces = _predict_balls(model, 24, device)
    for name, weight in model.detector.backbone.body.named_buffers():
        if name.endswith("bn3.weight"):  # or random weights under frozen norms would overflow
            weight.fill_(0.1)
    box = side * torch.tensor([[0.25, 0.25, 0.75, 0.75]])
    mesh = Mesh(vertices + torch.tensor([0, 0, 4]), faces)
    body = Body(
        mesh, torch.tensor([3.0, 5]), balls(1, 64, 30)[0], torch.cat([torch.eye(3), torch.tensor([[0], [0], [-4]])], 1)
    )
    image, masks = torch.randint(256, (2, 3, side, side), dtype=torch.uint8)
    scene = Scene(0, image, centred_intrinsics(side, (side, side)), box, torch.tensor([1]), masks[:1], [body])
    scenes = [move_data_to_device(scene, device)] * batch_size
    near = (box + 8 * torch.randn(16, 4)).to(device)

    # An untrained detector proposes few boxes that fit, so some are added.
    def add_near_boxes(layer: nn.Module, inputs: tuple, output: tuple) -> tuple:
        proposals, losses = output
        boxes = torch.cat([proposals.boxes, near.expand(batch_size, -1, -1)], 1)
        return Proposals(boxes, F.pad(proposals.scores, (0, len(near)))), losses

    model.detector.rpn.register_forward_hook(add_near_boxes)

    def mask_rcnn() -> dict[str, Tensor]:
        features = model.detector([scene.image for scene in scenes])
        terms, regions, _ = model.detector.box_losses(features, scenes)
        assert len(regions.boxes) == 16 * batch_size
        logits = model.detector.mask_logits(model.detector.pool(features, regions, MASK_POOL), regions.labels)
        return terms | {"mask": F.binary_cross_entropy_with_logits(logits, Targets(scenes, regions).masks(len(logits)))}

    whole = _step(module, lambda: module.losses(scenes))
    alone = _step(module, mask_rcnn)
    work = f"Pix3D step, {batch_size} images of {side} px with 16 regions each"
    yield Row(work, whole, "without the 3D heads", alone, f"{whole / alone:.2f} times as long")


def rows() -> Iterator[Row]:
    keep_freed_memory()  # as a run does. The plain steps gain from it too
    for steps in (unsup3d, dynamics, shapenet, pix3d):
        yield from steps("cpu")
