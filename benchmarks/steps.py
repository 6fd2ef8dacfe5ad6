"""Times of whole training steps, at the papers' sizes, on random inputs."""

from collections.abc import Iterator

import torch

from benchmarks.timing import milliseconds
from oneview.config import load_config
from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.optimizer import build_optimizer
from oneview.lightning_modules.unsup3d.model import Factors, Light
from oneview.lightning_modules.unsup3d.module import Unsup3D


def unsup3d_step(device: str, batch_size: int = 64) -> Iterator[tuple[str, str]]:
    """The step, and the part of it that is rendering and shading: both reconstructions, forward and backward."""
    torch.manual_seed(0)
    config = load_config("unsup3d_celeba")
    module = Unsup3D(config.model, config.data).to(device)
    optimizer = build_optimizer(module, config.model.optimizer, 1000, fused=True)["optimizer"]
    batch = Photos(torch.rand(batch_size, 3, 64, 64, device=device) * 2 - 1)

    def step() -> None:
        optimizer.zero_grad()
        sum(module.losses(batch, config.model.loss.flip)[0].values()).backward()
        optimizer.step()

    with torch.no_grad():
        predicted = module(batch.image)
    leaves = [tensor.requires_grad_() for tensor in (*predicted[:3], *predicted.light)]

    def render() -> None:
        factors = Factors(*leaves[:3], Light(*leaves[3:]))
        torch.autograd.grad(sum(module.model.render(factors, flip).image.sum() for flip in (False, True)), leaves)

    whole, rendering = milliseconds(step), milliseconds(render)
    yield f"Unsup3D training step, {batch_size} images", f"{whole:,.0f} ms, {1000 * batch_size / whole:,.1f} images/s"
    yield "  of which rendering and shading", f"{rendering:,.1f} ms, {rendering / whole:.1%}"
