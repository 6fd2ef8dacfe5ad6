"""The Visual Dynamics LightningModule: a conditional VAE on the difference between two frames.

The first frame is split into segments, and the pair's motion is encoded as a latent code. The code is decoded into one
small kernel for each segment, and cross convolution moves each segment by its own kernel. The difference image is
decoded from the moved segments. With a sampled code in place of the encoded one, that gives a plausible next frame.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.datamodules.motion.pairs import Pairs
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.flow_transfer.model import FlowModel
from oneview.lightning_modules.visual_dynamics.layered.losses import area_loss
from oneview.lightning_modules.visual_dynamics.losses import kl_loss, reconstruction_loss, scheduled_share
from oneview.lightning_modules.visual_dynamics.model import LearntModel
from oneview.lightning_modules.visual_dynamics.pictures import draw_pairs
from oneview.lightning_modules.visual_dynamics.scores import ShapeScores, VideoScores
from oneview.media.cropping import cut_out
from oneview.media.images import ImageSource, read_image
from oneview.terminal import Table

_LEAST_NATS = 0.5  # in a code that is in use


class Futures(NamedTuple):
    frame: Tensor  # (3, S, S) from 0 to 1, the crop that the model saw
    samples: Tensor  # (K, 3, S, S), possible next frames


class VisualDynamics(PaperModule):
    PAPER = "dynamics"

    config: DynamicsConfig
    data: MotionConfig
    scores: ShapeScores | VideoScores
    main_score = None  # the scores trade against each other, and no one of them can pick the weights

    def __init__(self, config: DynamicsConfig, data: MotionConfig) -> None:
        super().__init__(config, data)
        self.model = FlowModel(data) if config.method == "flow" else LearntModel(config, data.size)
        self.scores = ShapeScores(config.sampling.samples) if data.generate else VideoScores(config.sampling.samples)
        self.to(memory_format=torch.channels_last)

    def forward(self, frames: Tensor, count: int = 8, seed: int = 0) -> Tensor:
        """Sample futures (B, count, 3, S, S) of frames (B, 3, S, S) in [0, 1], or (count, 3, S, S) of a single one."""
        generator = torch.Generator().manual_seed(seed)
        if frames.ndim == 3:
            return self.model.sample(frames, count, generator)
        return torch.stack([self.model.sample(frame, count, generator) for frame in frames])

    def training_step(self, batch: Pairs, batch_index: int) -> Tensor:
        steps = int(self.trainer.estimated_stepping_batches)
        share = 1.0 if self.warm_start else scheduled_share(self.config.loss, self.global_step, steps)
        terms, signals = self.losses(batch, penalty_share=self.on_device(share))
        self.log_training(signals, len(batch.first))
        return self.log_losses(terms, len(batch.first))

    def losses(self, batch: Pairs, penalty_share: Tensor | float) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Return the terms of ln(squared error) + weight x KL, and the error and the KL in plain units.

        Args:
            penalty_share: how much of their weight the terms other than the error have, from 0 to 1.
        """
        assert isinstance(self.model, LearntModel), "flow transfer has nothing to train"
        network = self.model.network
        weights = self.config.loss

        codes = self.model.encode_motion(batch.first, batch.second)
        self.model.bank.add(codes)
        kernels = network.decode_kernels(codes.sample())
        segments = network.encode_image(batch.first)
        difference = network.move(batch.first, segments, kernels)

        squared_errors = (difference - (batch.second - batch.first)).square().mean((1, 2, 3))
        terms = {"reconstruction": reconstruction_loss(squared_errors, weights.variance == "pair")}
        signals = {"squared_error": squared_errors.detach().mean()}
        if self.config.method == "vae":
            nats = kl_loss(codes)
            terms["kl"] = penalty_share * weights.kl * nats
            signals["kl_nats"] = nats.detach()
        if weights.area:
            terms["area"] = penalty_share * weights.area * area_loss(segments)
        return terms, signals

    def validation_step(self, batch: Pairs, batch_index: int) -> None:
        for row, number in enumerate(batch.numbers.tolist()):
            futures = self(batch.first[row], self.config.sampling.samples, seed=number)
            with torch.autocast(self.device.type, enabled=False):
                self.scores.update(batch, row, futures)

    def predict_step(self, batch: Pairs, batch_index: int) -> Tensor:
        """Return the (B, samples, 3, S, S) futures that would be scored."""
        numbered = zip(batch.first, batch.numbers.tolist(), strict=True)
        return torch.stack([self(frame, self.config.sampling.samples, seed=number) for frame, number in numbered])

    @torch.no_grad()
    def predict(self, image: ImageSource, *, crop: Any = "own", samples: int = 8, seed: int = 0) -> Futures:
        """Sample futures of one picture. `crop` is as `data.crop`, and by default the run's own, adapted to it."""
        photo = read_image(image)
        frame = to_tensor(cut_out(photo, self.data.box_for(photo.size, crop), self.data.size)).to(self.device)
        return Futures(frame, self(frame, samples, seed))

    def compile_step(self, mode: str | None) -> None:
        """Compile all of `losses` as one graph."""
        self.losses = torch.compile(self.losses, mode=mode, dynamic=False)  # type: ignore[method-assign]

    def failures(self, signals: dict[str, float]) -> dict[str, str]:
        if signals.get("kl_nats", math.inf) >= _LEAST_NATS:
            return {}
        return {
            "unused code": "It carries almost nothing, so every sample will be the same. Start again with "
            "a longer model.loss.hold or a lower model.loss.kl. The pyramid also needs model.pyramid.head_start."
        }

    @property
    def variant(self) -> str | None:
        return self.model.variant

    def draw(self, batch: Pairs) -> Media:
        return draw_pairs(self.model, batch)

    def headline_scores(self) -> list[str]:
        return list(self.scores.NAMES)

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return [self.scores.table(scores)]
