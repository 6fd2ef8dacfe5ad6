"""The `model.*` keys of Visual Dynamics. The defaults are the paper's model."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from oneview.lightning_modules.optimizer import OptimizerConfig
from oneview.limits import AtLeast, Between

Width = Annotated[int, Between(1, 1024)]


@dataclass
class PyramidConfig:
    scales: Annotated[int, Between(1, 5)] = 4  # sizes of the frame: double, and then halved each time
    segments: Width = 32  # how many segments each scale has
    kernel: Annotated[int, Between(1, 7)] = 5  # the side of each segment's kernel, which must be odd
    image_width: Width = 64  # channels in the image encoders
    motion_width: Width = 32  # the motion encoder's layers have 3, 3, 4, 4, 8 and 8 times this
    decoder_width: Width = 128  # channels in the motion decoder
    # Not in the paper: the motion encoder starts out reading the frames' difference, with nearly noiseless codes.
    head_start: bool = False
    shuffle_colors: bool = False  # not in the paper: in training, the motion encoder sees the channels in any order


@dataclass
class LayersConfig:
    segments: Width = 6  # how many segments can move
    reach: Annotated[int, Between(1, 64)] = 6  # the farthest that a segment can move along each axis, in pixels
    latent: Width = 16  # how many numbers the code has
    image_width: Width = 16  # channels in the first layer of the network that finds the segments
    motion_width: Width = 16  # channels in the first layer of the motion encoder


@dataclass
class LossConfig:
    # Whether the error's variance is fitted to each pair or to the batch. With `pair`, small motions weigh as much as
    # large ones.
    variance: Literal["batch", "pair"] = "batch"
    # The loss is ln(squared error) + kl x KL, with KL in nats. Raising it makes the code carry less of the motion.
    kl: Annotated[float, AtLeast(0)] = 0.01
    # Not in the paper: the weight of the segments' area, so that they hug what moves.
    area: Annotated[float, AtLeast(0)] = 0.0
    hold: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, in which kl and area are almost 0
    warmup: Annotated[float, Between(0, 1)] = 0.3  # the next share, over which they rise to their weights


@dataclass
class SamplingConfig:
    source: Literal["bank", "prior"] = "bank"  # whether codes are drawn from the latest training codes or from N(0, I)
    bank: Annotated[int, Between(1, 100_000)] = 1024  # how many of the latest training codes are kept
    samples: Annotated[int, Between(2, 1000)] = 20  # futures of each frame that is scored


@dataclass
class DynamicsConfig:
    # Vae is the paper's. The others are its baselines.
    method: Literal["vae", "deterministic", "autoencoder", "flow"] = "vae"
    # Pyramid is the paper's, concatenated lacks cross convolution, and layers is not in the paper.
    network: Literal["pyramid", "concatenated", "layers"] = "pyramid"
    pyramid: PyramidConfig = field(default_factory=PyramidConfig)
    layers: LayersConfig = field(default_factory=LayersConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
