"""The Unsup3D LightningModule."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oneview.datamodules.photos.datamodule import PhotosConfig
from oneview.datamodules.photos.dataset import Photos, to_signed
from oneview.errors import InputError
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.losses import (
    VGGFeatures,
    contrast_loss,
    feature_loss,
    masked_mean,
    mean_view_offset,
    pixel_loss,
    smoothness,
)
from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors
from oneview.lightning_modules.unsup3d.pictures import PANEL_SIDE, sheet_panels, surface
from oneview.lightning_modules.unsup3d.prediction import Decomposition, decompose
from oneview.lightning_modules.unsup3d.scores import Unsup3DScores, batch_signals, score_tables
from oneview.lightning_modules.unsup3d.template import follow_schedule
from oneview.media.cropping import framed
from oneview.media.drawing import as_picture, contact_sheet
from oneview.media.images import ImageSource, read_image
from oneview.terminal import Table


class Unsup3D(PaperModule):
    config: Unsup3DConfig
    main_score = None  # true depth must not pick the weights of an unsupervised model, and a low loss proves little

    def __init__(self, config: Unsup3DConfig, data: PhotosConfig) -> None:
        super().__init__()
        if config.supervised and data.layout != "synface":
            raise InputError("model.supervised needs true depth, which only data.layout=synface has.")
        self.config, self.data = config, data
        self.model = Autoencoder(config, data.size)
        self.vgg = VGGFeatures() if config.loss.feature and not config.supervised else None
        self.scores = Unsup3DScores()
        self.to(memory_format=torch.channels_last)

    def load_initial_weights(self) -> None:
        if self.vgg is not None and self.config.loss.feature_weights == "imagenet" and not self.vgg.pretrained:
            self.vgg.load_imagenet()

    def forward(self, image: Tensor) -> Factors:
        return self.model(image)

    @torch.no_grad()
    def predict(self, image: ImageSource, *, crop: Any = "own") -> Decomposition:
        """`crop` is as `data.crop`, and by default the run's own."""
        picture = framed(read_image(image), self.data.crop if crop == "own" else crop, self.data.size)
        return decompose(self.model, to_signed(np.array(picture)[None]).to(self.device))

    def training_step(self, batch: Photos, _: int) -> Tensor:
        if len(batch.image) < 2 and self.config.template.enabled:
            raise InputError("model.template needs at least 2 images on each device. Raise data.batch_size.")
        progress, weights = self.global_step / self.trainer.estimated_stepping_batches, self.config.loss
        follow_schedule(self.model, self.global_step, int(self.trainer.estimated_stepping_batches))
        terms, signals = self.losses(batch, 1.0 if progress < weights.full_flip_until else weights.flip)
        self.log_dict({f"train/{name}": value for name, value in signals.items()}, batch_size=len(batch.image))
        return self.log_losses(terms, len(batch.image))

    def losses(self, batch: Photos, flip_weight: float) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The paper's objective as weighted terms, and the signals that show a collapse."""
        factors, weights = self.model(batch.image, reread=False), self.config.loss
        if self.config.supervised:
            return {"depth": masked_mean((factors.depth - batch.depth).abs()[:, None], batch.foreground[:, None])}, {}
        direct = self.model.render(factors)
        # A template is either symmetric already or not to be flipped, so mirroring it would change nothing.
        mirrored = direct if self.config.template.enabled else self.model.render(factors, mirrored=True)
        mask = (direct.reprojection.valid & mirrored.reprojection.valid)[:, None].float()
        target, terms = self.vgg(batch.image) if self.vgg else None, {}
        for channel, (suffix, weight, rendering) in enumerate([("", 1, direct), ("_flip", flip_weight, mirrored)]):
            image, (pixel_sigma, feature_sigma) = rendering.image * mask, factors.sigmas(channel)
            terms[f"pixel{suffix}"] = weight * pixel_loss(image, batch.image, mask, pixel_sigma)
            if self.vgg and target is not None:
                error = feature_loss(self.vgg(image), target, mask, feature_sigma)
                terms[f"feature{suffix}"] = weight * weights.feature * error
        if weights.contrast:
            terms["contrast"] = weights.contrast * contrast_loss(mirrored.image * mask, batch.image, mask)
        if weights.smooth:
            terms["smooth"] = weights.smooth * smoothness(factors.depth)
        if weights.mean_view:
            terms["mean_view"] = weights.mean_view * mean_view_offset(factors.view)
        return terms, batch_signals(factors, direct)

    def validation_step(self, batch: Photos, _: int) -> None:
        factors = self(batch.image)
        self.scores.update(batch, factors, self.model.render(factors), self.model.camera)

    test_step = validation_step

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return score_tables(scores, self.config.supervised)

    def headline_scores(self) -> list[str]:
        if self.data.layout == "synface":
            return ["side_x100", "mad_degrees", "coverage"]
        return ["reconstruction_l1", "convexity", "pose_spread_degrees"]

    def draw(self, batch: Photos) -> Media:
        factors = self(batch.image)
        maps = sheet_panels(self.model, batch.image, factors)
        rows = [[as_picture(panel, PANEL_SIDE) for panel in row] for row in zip(*maps.values(), strict=True)]
        meshes = {f"surface_{row}": surface(self.model.camera, depth)[0] for row, depth in enumerate(factors.depth[:2])}
        return Media({"panels": contact_sheet(list(maps), rows)}, meshes)
