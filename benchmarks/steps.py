"""Times of whole training steps, at the papers' sizes, on random inputs."""

from collections.abc import Callable, Iterator

import torch

from benchmarks.timing import milliseconds
from oneview.config import load_config
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.base import PaperModule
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


def _step_and_part(
    paper: str, module: PaperModule, batch: tuple, weight: float, part: str, work: Callable[[], None]
) -> Iterator[tuple[str, str]]:
    optimizer = build_optimizer(module, module.config.optimizer, 1000, fused=True)["optimizer"]

    def step() -> None:
        optimizer.zero_grad()
        sum(module.losses(batch, weight)[0].values()).backward()
        optimizer.step()

    whole, alone, count = milliseconds(step), milliseconds(work), len(batch[0])
    yield f"{paper} training step, batch of {count}", f"{whole:,.0f} ms, {1000 * count / whole:,.1f} samples/s"
    yield f"  of which {part}", f"{alone:,.1f} ms, {alone / whole:.1%}"
