"""The Visual Dynamics LightningModule."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.datamodules.motion.pairs import Pairs
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.model import FlowModel, LearntModel
from oneview.lightning_modules.visual_dynamics.pictures import draw_pairs
from oneview.lightning_modules.visual_dynamics.scores import (
    LEAST_ERROR,
    SHAPE_SCORES,
    VIDEO_SCORES,
    DynamicsScores,
    score_tables,
)
from oneview.media.cropping import framed
from oneview.media.images import ImageSource, read_image
from oneview.terminal import Table


class Futures(NamedTuple):
    frame: Tensor  # (3, S, S) from 0 to 1, the crop that the model saw
    samples: Tensor  # (K, 3, S, S), possible next frames


class VisualDynamics(PaperModule):
    config: DynamicsConfig
    main_score = None  # the scores trade against each other, and no one of them can pick the weights

    def __init__(self, config: DynamicsConfig, data: MotionConfig) -> None:
        super().__init__()
        self.config, self.data = config, data
        self.model = FlowModel(data) if config.method == "flow" else LearntModel(config, data.size)
        self.scores = DynamicsScores(config.sampling.samples)
        self.to(memory_format=torch.channels_last)

    def forward(self, frame: Tensor, count: int, seed: int = 0) -> Tensor:
        """(count, 3, S, S) futures of one (3, S, S) frame in [0, 1]."""
        return self.model.sample(frame, count, torch.Generator().manual_seed(seed))

    @torch.no_grad()
    def predict(self, image: ImageSource, *, crop: Any = "own", samples: int = 8, seed: int = 0) -> Futures:
        """`crop` is as `data.crop`, and by default the run's own."""
        picture = framed(read_image(image), self.data.crop if crop == "own" else crop, self.data.size)
        frame = to_tensor(picture).to(self.device)
        return Futures(frame, self(frame, samples, seed))

    def training_step(self, batch: Pairs, _: int) -> Tensor:
        warmup_steps = self.config.loss.warmup * self.trainer.estimated_stepping_batches
        terms, signals = self.losses(batch, min((self.global_step + 1) / (warmup_steps + 1), 1))
        self.log_dict({f"train/{name}": value for name, value in signals.items()}, batch_size=len(batch.first))
        return self.log_losses(terms, len(batch.first))

    def losses(self, batch: Pairs, warmth: float) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The paper's objective as weighted terms, and the same in plain units. `warmth` scales the penalties."""
        model, weights = self.model, self.config.loss
        assert isinstance(model, LearntModel), "flow transfer has nothing to train"
        codes = model.encode_motion(batch.first, batch.second)
        model.bank.add(codes)
        code = codes.mean + codes.deviation * torch.randn_like(codes.mean)
        encoded = model.network.encode_image(batch.first)
        difference = model.network.decode(batch.first, encoded, code)
        errors = (difference - (batch.second - batch.first)).square().mean((1, 2, 3))
        # The logarithm is the likelihood under the best-fitting variance, so the data's scale drops out.
        variances = LEAST_ERROR + (errors if weights.variance == "pair" else errors.mean())
        terms, signals = {"reconstruction": variances.log().mean()}, {"squared_error": errors.detach().mean()}
        if self.config.method == "vae":
            nats = codes.kl()
            terms["kl"], signals["kl_nats"] = warmth * weights.kl * nats, nats.detach()
        if weights.area:
            terms["area"] = warmth * weights.area * encoded[0].sum(1).mean()
        return terms, signals

    def validation_step(self, batch: Pairs, _: int) -> None:
        for row, number in enumerate(batch.numbers.tolist()):
            futures = self(batch.first[row], self.config.sampling.samples, seed=number)
            with torch.autocast(self.device.type, enabled=False):
                self.scores.update(batch, row, futures)

    test_step = validation_step

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return score_tables(scores)

    def headline_scores(self) -> list[str]:
        return list(SHAPE_SCORES if self.data.generate else VIDEO_SCORES)

    def draw(self, batch: Pairs) -> Media:
        return draw_pairs(self.model, batch)
