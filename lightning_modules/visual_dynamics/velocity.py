"""Reads how far each shape has moved from the pixels of a next frame, given where it was."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.synthetic_shapes.shapes import TOP_SPEED, Layout, coverage

_REFINEMENTS = 4


def read_velocities(layout: Layout, frames: Tensor) -> Tensor:
    """Return (B, 3, 2) from frames (B, 3, S, S) and the layouts of the frames before. It knows no rules."""
    size = frames.shape[-1]
    # Four known colours and three channels: each pixel is exactly one blend of them.
    background = layout.colors[:, 0]
    colors = layout.colors[:, 1:] - background[:, None]
    blend = torch.linalg.solve(colors.mT, frames.flatten(2) - background[..., None])
    visible = blend.view_as(frames).clamp(0, 1)  # (B, shape, S, S)
    in_front = visible.sum(1, keepdim=True) - visible.cumsum(1)
    unhidden = (1 - in_front).clamp(min=0)
    velocities = _best_whole_shifts(coverage(layout, size), visible, unhidden, round(1.6 * TOP_SPEED * size))
    for _ in range(_REFINEMENTS):
        velocities = velocities + _lucas_kanade_step(coverage(layout.moved(velocities), size), visible, unhidden)
    return velocities


def _best_whole_shifts(masks: Tensor, visible: Tensor, unhidden: Tensor, reach: int) -> Tensor:
    """Return the shifts of the masks that give the least sum of (mask x unhidden - visible) squared."""
    padded = (masks.shape[-1] + reach + 7) // 8 * 8

    def spectrum(maps: Tensor) -> Tensor:
        return torch.fft.rfft2(maps, (padded, padded))

    product = spectrum(unhidden.square()) * spectrum(masks.square()).conj()
    product -= 2 * spectrum(unhidden * visible) * spectrum(masks).conj()
    steps = torch.arange(-reach, reach + 1, device=masks.device)
    costs = torch.fft.irfft2(product, (padded, padded))[:, :, steps][..., steps].flatten(2)
    shifts = torch.cartesian_prod(steps, steps).flip(1).float()
    return shifts[(costs + 1e-3 * shifts.square().sum(1)).argmin(2)]  # a tie goes to the shorter one


def _lucas_kanade_step(masks: Tensor, visible: Tensor, unhidden: Tensor) -> Tensor:
    """Return the (B, 3, 2) change in the shifts that lowers the same sum, to first order."""
    padded = F.pad(masks, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    slopes = (torch.stack([across, down], 2) * unhidden[:, :, None] / 2).flatten(3)  # (B, shape, xy, pixel)
    residual = (masks * unhidden - visible).flatten(2)[..., None]
    step = torch.linalg.solve(slopes @ slopes.mT + 0.1 * torch.eye(2, device=masks.device), slopes @ residual)
    return (0.75 * step[..., 0]).clamp(-0.5, 0.5)  # central differences blur an edge, and so overshoot by a third
