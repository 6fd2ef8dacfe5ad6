"""A network with its bank of codes, which together sample futures."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from oneview.lightning_modules.visual_dynamics.codes import CodeBank, Gaussians
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.layered.network import LayeredNetwork
from oneview.lightning_modules.visual_dynamics.network import Network
from oneview.lightning_modules.visual_dynamics.pyramid import ConcatenatedNetwork, PyramidNetwork

_DECODED_AT_ONCE = 32


class Segmented(NamedTuple):
    """Frames with their segments, so that moving them in several ways encodes them only once."""

    frames: Tensor
    segments: list[Tensor]

    def select(self, rows: slice) -> Segmented:
        return Segmented(self.frames[rows], [maps[rows] for maps in self.segments])


class LearntModel(nn.Module):
    """Frames are (B, 3, S, S) in [0, 1], and codes are (B, latent)."""

    def __init__(self, config: DynamicsConfig, size: int) -> None:
        super().__init__()
        self.config = config
        self.network = _build_network(config, size)
        self.variant = self.network.variant
        if config.method == "deterministic":
            del self.network.motion_encoder
        self.bank = CodeBank(config.sampling.bank, self.network.latent)

    def encode_motion(self, first: Tensor, second: Tensor) -> Gaussians:
        """Return each pair's code. The baselines' have no spread, and the deterministic one's say nothing."""
        if self.config.method == "deterministic":
            ones = first.new_ones(len(first), self.network.latent)  # zeros would give kernels of zero, for good
            return Gaussians(ones, torch.zeros_like(ones))
        mean, log_variance = self.network.encode_motion(first, second).float().chunk(2, 1)
        if self.config.method == "autoencoder":
            return Gaussians(mean, torch.zeros_like(mean))
        return Gaussians(mean, (log_variance.clamp(-20, 10) / 2).exp())

    def sample_codes(self, count: int, generator: torch.Generator) -> Tensor:
        if self.config.sampling.source == "bank" or self.config.method == "deterministic":
            return self.bank.sample(count, generator)
        return torch.randn(count, self.network.latent, generator=generator).to(self.bank.codes.device)

    def segment(self, frames: Tensor) -> Segmented:
        return Segmented(frames, self.network.encode_image(frames))

    def move(self, segmented: Segmented, codes: Tensor) -> Tensor:
        """Return the next frame for each code. `segmented` is a batch of one for them all, or of one for each."""
        segments = [maps.expand(len(codes), *maps.shape[1:]) for maps in segmented.segments]
        for_each_code = Segmented(segmented.frames.expand(len(codes), -1, -1, -1), segments)
        futures = []
        for start in range(0, len(codes), _DECODED_AT_ONCE):
            rows = slice(start, start + _DECODED_AT_ONCE)
            frames, segments = for_each_code.select(rows)
            futures.append(frames + self.network.move(frames, segments, self.network.decode_kernels(codes[rows])))
        return torch.cat(futures).clamp(0, 1)

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """Return (count, 3, S, S) futures of one (3, S, S) frame."""
        return self.move(self.segment(frame[None]), self.sample_codes(count, generator))


def _build_network(config: DynamicsConfig, size: int) -> Network:
    if config.network == "layers":
        return LayeredNetwork(config.layers, size)
    if config.network == "concatenated":
        return ConcatenatedNetwork(config.pyramid, size)
    return PyramidNetwork(config.pyramid, size)
