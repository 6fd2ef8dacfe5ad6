"""Distributions over the latent code."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Gaussians(NamedTuple):
    mean: Tensor  # (B, latent)
    std: Tensor

    def sample(self) -> Tensor:
        """Draw one code from each, as mean + std x noise, so that both get a gradient."""
        return self.mean + self.std * torch.randn_like(self.mean)


class CodeBank(nn.Module):
    """The latest training pairs' codes. They fill only a sliver of the prior, so sampling draws on them."""

    def __init__(self, size: int, latent: int) -> None:
        super().__init__()
        self.codes = nn.Buffer(torch.zeros(size, 2, latent))  # a ring of means and standard deviations
        self.added = nn.Buffer(torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def add(self, codes: Gaussians) -> None:
        """Add a batch's codes, unless any is not finite. That is decided on the device, which saves a wait."""
        newest = torch.stack(codes, 1)[: len(self.codes)]
        slots = (self.added + torch.arange(len(newest), device=newest.device)) % len(self.codes)
        is_finite = newest.isfinite().all()
        self.codes[slots] = torch.where(is_finite, newest, self.codes[slots])
        self.added.add_(len(newest) * is_finite)

    def filled(self) -> Gaussians:
        return Gaussians(*self.codes[: max(int(self.added), 1)].unbind(1))

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        """Draw (count, latent) codes. The generator is on the CPU, so that every device draws the same ones."""
        mean, std = self.filled()
        rows = torch.randint(len(mean), (count,), generator=generator)
        noise = torch.randn(count, mean.shape[1], generator=generator)
        return mean[rows] + std[rows] * noise.to(mean.device)

    def sweeps(self, count: int, shares: Sequence[float]) -> tuple[list[int], Tensor]:
        """Return the `count` dimensions whose means vary the most, and codes (count, shares, latent).

        Each is the mean code, with one of those dimensions moved to one of these quantiles.
        """
        means = self.filled().mean
        dimensions = means.var(0, correction=0).argsort(descending=True, stable=True)[:count].tolist()
        codes = means.mean(0).repeat(len(dimensions), len(shares), 1)
        for swept, dimension in zip(codes, dimensions, strict=True):
            swept[:, dimension] = means[:, dimension].quantile(means.new_tensor(shares))
        return dimensions, codes
