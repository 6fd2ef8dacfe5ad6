"""The `model.*` keys of Visual Dynamics. The defaults are the paper's model."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from oneview.lightning_modules.optimizer import OptimizerConfig
from oneview.limits import AtLeast, Between

Width = Annotated[int, Between(1, 1024)]


@dataclass
class PyramidConfig:
    scales: Annotated[int, Between(1, 5)] = 4  # the image at twice its size, and then halved each time
    segments: Width = 32  # at each scale
    kernel: Annotated[int, Between(1, 7)] = 5  # odd. The latent code has a number for each entry of each kernel
    image_width: Width = 64
    motion_width: Width = 32  # the motion encoder's layers have 3, 3, 4, 4, 8 and 8 times this
    decoder_width: Width = 128
    # Not in the paper: the motion encoder starts out reading the frames' difference, with nearly noiseless codes.
    head_start: bool = False
    shuffle_colors: bool = False  # not in the paper: in training, the motion encoder sees the channels in any order


@dataclass
class LayersConfig:
    segments: Width = 6
    reach: Annotated[int, Between(1, 64)] = 6  # the farthest that a segment can move along each axis, in pixels
    latent: Width = 16
    image_width: Width = 16
    motion_width: Width = 16


@dataclass
class LossConfig:
    # What shares one variance. With `pair`, small motions count as much as large ones; with `batch`, hard pairs count.
    variance: Literal["batch", "pair"] = "batch"
    # The loss is ln(squared error) + kl x KL, with KL in nats. Raising it makes the code carry less of the motion.
    kl: Annotated[float, AtLeast(0)] = 0.01
    area: Annotated[float, AtLeast(0)] = 0.0  # not in the paper: of the finest segments, so that they hug what moves
    hold: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, in which both are almost 0
    warmup: Annotated[float, Between(0, 1)] = 0.3  # the next share, over which they rise to their weights


@dataclass
class SamplingConfig:
    source: Literal["bank", "prior"] = "bank"
    bank: Annotated[int, Between(1, 100_000)] = 1024  # how many of the latest training codes are kept
    samples: Annotated[int, Between(2, 1000)] = 20  # of each frame that is scored


@dataclass
class DynamicsConfig:
    # The others are baselines: no code at all, no KL term and no noise, and flow from the nearest training frames.
    method: Literal["vae", "deterministic", "autoencoder", "flow"] = "vae"
    # `concatenated` is the paper's pyramid without cross convolution. `layers` is not in the paper: see layered/.
    network: Literal["pyramid", "concatenated", "layers"] = "pyramid"
    pyramid: PyramidConfig = field(default_factory=PyramidConfig)
    layers: LayersConfig = field(default_factory=LayersConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
