"""Distributions over the latent code."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Gaussians(NamedTuple):
    mean: Tensor  # (B, latent)
    deviation: Tensor

    def kl(self) -> Tensor:
        """From the standard normal, in nats a pair."""
        return ((self.mean.square() + self.deviation.square() - 1) / 2 - self.deviation.log()).sum(1).mean()


class CodeBank(nn.Module):
    """The latest training pairs' codes. They fill only a sliver of the prior, so sampling draws on them."""

    def __init__(self, size: int, latent: int) -> None:
        super().__init__()
        self.codes = nn.Buffer(torch.zeros(size, 2, latent))
        self.added = nn.Buffer(torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def add(self, codes: Gaussians) -> None:
        newest = torch.stack(codes, 1)[: len(self.codes)]
        self.codes[(self.added + torch.arange(len(newest), device=newest.device)) % len(self.codes)] = newest
        self.added.add_(len(newest))

    def filled(self) -> Gaussians:
        return Gaussians(*self.codes[: max(int(self.added), 1)].unbind(1))

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        """The generator is on the CPU, so that every device draws the same codes."""
        mean, deviation = self.filled()
        rows = torch.randint(len(mean), (count,), generator=generator)
        return mean[rows] + deviation[rows] * torch.randn(count, mean.shape[1], generator=generator).to(mean.device)

    def most_used(self, count: int) -> Tensor:
        """The dimensions whose means vary the most."""
        return self.filled().mean.var(0, correction=0).argsort(descending=True, stable=True)[:count]
