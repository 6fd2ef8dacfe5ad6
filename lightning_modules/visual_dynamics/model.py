"""The two ways to sample futures: a network with its bank of codes, and flow transfer."""

from functools import cached_property

import torch
from torch import Tensor, nn

from oneview.datamodules.motion.datamodule import MotionConfig, motion_datamodule
from oneview.lightning_modules.visual_dynamics.codes import CodeBank, Gaussians
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.flow import FlowTransfer
from oneview.lightning_modules.visual_dynamics.layers import LayeredNetwork
from oneview.lightning_modules.visual_dynamics.network import Network
from oneview.lightning_modules.visual_dynamics.pyramid import PyramidNetwork

_DECODED_AT_ONCE = 32


class LearntModel(nn.Module):
    """Frames are (3, S, S) in [0, 1], and codes are (latent,), each perhaps in a batch."""

    def __init__(self, config: DynamicsConfig, size: int) -> None:
        super().__init__()
        self.config = config
        self.network: Network = (
            LayeredNetwork(config.layers, size)
            if config.network == "layers"
            else PyramidNetwork(config.pyramid, size, cross_convolution=config.network == "pyramid")
        )
        if config.method == "deterministic":
            del self.network.motion_encoder
        self.bank = CodeBank(config.sampling.bank, self.network.latent)

    def encode_motion(self, first: Tensor, second: Tensor) -> Gaussians:
        """Of a batch of pairs. The baselines' codes have no spread, and the deterministic one's say nothing."""
        if self.config.method == "deterministic":
            ones = first.new_ones(len(first), self.network.latent)  # zeros would give kernels of zero, for good
            return Gaussians(ones, 0 * ones)
        mean, log_variance = self.network.encode_motion(first, second).float().chunk(2, 1)
        return Gaussians(mean, (log_variance.clamp(-20, 10) / 2).exp() * (self.config.method == "vae"))

    def sample_codes(self, count: int, generator: torch.Generator) -> Tensor:
        if self.config.sampling.source == "bank" or self.config.method == "deterministic":
            return self.bank.sample(count, generator)
        return torch.randn(count, self.network.latent, generator=generator).to(self.bank.codes.device)

    def move(self, frames: Tensor, codes: Tensor) -> Tensor:
        """The next frame for each code. `frames` is a batch of one for them all, or of one for each."""
        given = [frames, *self.network.encode_image(frames)]
        chunks = [values.expand(len(codes), *values.shape[1:]).split(_DECODED_AT_ONCE) for values in given]
        futures = [
            first + self.network.decode(first, encoded, code)
            for code, first, *encoded in zip(codes.split(_DECODED_AT_ONCE), *chunks, strict=True)
        ]
        return torch.cat(futures).clamp(0, 1)

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.move(frame[None], self.sample_codes(count, generator))


class FlowModel(nn.Module):
    """It has no weights, and reads the training data instead."""

    def __init__(self, data: MotionConfig) -> None:
        super().__init__()
        self.data = data

    @cached_property
    def transfer(self) -> FlowTransfer:
        return FlowTransfer(motion_datamodule(self.data).parts["train"])

    def sample(self, frame: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.transfer.sample(frame, count, generator)
