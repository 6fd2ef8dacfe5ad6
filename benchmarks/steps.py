"""Times of whole training steps, at the papers' sizes, on random inputs."""

from collections.abc import Callable, Iterator

import torch

from benchmarks.timing import milliseconds
from oneview.config import load_config
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.photos.dataset import Photos
from oneview.datamodules.shapenet.dataset import Views
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.optimizer import build_optimizer
from oneview.lightning_modules.unsup3d.model import Factors, Light
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.lightning_modules.visual_dynamics.network import cross_convolve


def unsup3d_step(device: str, batch_size: int = 64) -> Iterator[tuple[str, str]]:
    """The step, and the part of it that is rendering and shading: both reconstructions, forward and backward."""
    torch.manual_seed(0)
    config = load_config("unsup3d_celeba")
    module = Unsup3D(config.model, config.data).to(device)
    batch = Photos(torch.rand(batch_size, 3, 64, 64, device=device) * 2 - 1)

    with torch.no_grad():
        predicted = module(batch.image)
    leaves = [tensor.requires_grad_() for tensor in (*predicted[:3], *predicted.light)]

    def render() -> None:
        factors = Factors(*leaves[:3], Light(*leaves[3:]))
        torch.autograd.grad(sum(module.model.render(factors, flip).image.sum() for flip in (False, True)), leaves)

    yield from _step_and_part("Unsup3D", module, batch, config.model.loss.flip, "rendering and shading", render)


def dynamics_step(device: str, batch_size: int = 32) -> Iterator[tuple[str, str]]:
    """The step, and the part of it that is cross convolution: all four scales, forward and backward."""
    torch.manual_seed(0)
    config = load_config("dynamics_shapes")
    module = VisualDynamics(config.model, config.data).to(device)
    batch = Pairs(*torch.rand(2, batch_size, 3, 128, 128, device=device), torch.arange(batch_size))
    maps = [torch.rand(batch_size, 32, side, side, device=device, requires_grad=True) for side in (64, 32, 16, 8)]
    kernels = torch.rand(batch_size, 32, 5, 5, device=device, requires_grad=True)

    def convolve() -> None:
        moved = [cross_convolve(level, kernels) for level in maps]
        torch.autograd.grad(moved, [*maps, kernels], moved)

    yield from _step_and_part("Visual Dynamics", module, batch, 1.0, "cross convolution", convolve)


def shapenet_step(device: str, batch_size: int = 8) -> Iterator[tuple[str, str]]:
    """One device's share of the recipe's batch, beside the same step without cubify, refinement and the mesh losses."""
    torch.manual_seed(0)
    config = load_config("meshrcnn_shapenet")
    module = MeshRCNN(config.model, config.data).to(device)
    # An untrained voxel head fills the grid, so its answer is replaced by a ball, of the size that trained ones give.
    cells = torch.cartesian_prod(*[torch.arange(48.0, device=device)] * 3)
    ball = 50 - 100 * ((cells - 23.5).norm(dim=1) > 11.5).float().view(48, 48, 48)
    module.model.voxel_head.register_forward_hook(lambda _, __, logits: logits + ball)
    normals = torch.nn.functional.normalize(torch.randn(batch_size, 20_000, 3), dim=2)
    numbers, image = torch.arange(batch_size), torch.randint(256, (batch_size, 3, 137, 137), dtype=torch.uint8)
    points, solids = 0.25 * normals + torch.tensor([0, 0, 1]), torch.zeros(batch_size, 64, 64, 64, dtype=torch.bool)
    views = Views(
        numbers, image, numbers, points, normals, solids, torch.eye(3, 4).expand(batch_size, 3, 4), 1.0 + numbers
    )
    views = Views(*(values.to(device) for values in views))
    whole, alone = (_step_milliseconds(module, views, refine) for refine in (True, False))
    vertices = module.model.cubified(ball[None] > 0).topology.vertex_counts[0]
    yield f"ShapeNet Mesh R-CNN training step, {batch_size} meshes of {vertices:,} vertices", f"{whole:,.0f} ms"
    yield "  its backbone and voxel head alone", f"{alone:,.0f} ms, so the whole is {whole / alone:.2f}x"


def _step_milliseconds(module: PaperModule, *arguments: object) -> float:
    """`arguments` are those of the module's `losses`."""
    optimizer = build_optimizer(module, module.config.optimizer, 1000, fused=True)["optimizer"]

    def step() -> None:
        optimizer.zero_grad()
        terms = module.losses(*arguments)
        sum((terms[0] if isinstance(terms, tuple) else terms).values()).backward()
        optimizer.step()

    return milliseconds(step)


def _step_and_part(
    paper: str, module: PaperModule, batch: tuple, weight: float, part: str, work: Callable[[], None]
) -> Iterator[tuple[str, str]]:
    whole, alone, count = _step_milliseconds(module, batch, weight), milliseconds(work), len(batch[0])
    yield f"{paper} training step, batch of {count}", f"{whole:,.0f} ms, {1000 * count / whole:,.1f} samples/s"
    yield f"  of which {part}", f"{alone:,.1f} ms, {alone / whole:.1%}"
