"""The Unsup3D LightningModule.

A photo is factorized into depth, albedo, view and light, which are rendered to give the photo back. They are rendered
again with depth and albedo flipped from left to right, and that must give the photo too, which only a symmetric shape
in a frontal view can do. A predicted sigma says where each reconstruction can be trusted.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oneview.datamodules.photos.datamodule import PhotosConfig
from oneview.datamodules.photos.dataset import Photos, to_signed
from oneview.errors import InputError
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.unsup3d.added_losses import added_losses, facing_weights
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.losses import feature_loss, pixel_loss, smoothness_loss
from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors, Rendering
from oneview.lightning_modules.unsup3d.networks import PaperAutoencoder
from oneview.lightning_modules.unsup3d.pictures import draw_photos
from oneview.lightning_modules.unsup3d.prediction import Decomposition, analyse, decomposition, frame_photo
from oneview.lightning_modules.unsup3d.scores import (
    DEPTH_SCORES,
    PHOTO_SCORES,
    Unsup3DScores,
    batch_signals,
    score_tables,
    skipped_scores,
    training_failures,
)
from oneview.lightning_modules.unsup3d.supervised.model import SupervisedDepth, depth_loss
from oneview.lightning_modules.unsup3d.template.model import TemplateAutoencoder
from oneview.lightning_modules.unsup3d.vgg import VGGFeatures
from oneview.media.cropping import cut_out
from oneview.media.images import ImageSource, read_image
from oneview.terminal import Table


class Unsup3D(PaperModule):
    PAPER = "unsup3d"

    config: Unsup3DConfig
    data: PhotosConfig
    main_score = None  # true depth must not pick the weights of an unsupervised model, and a low loss proves little

    def __init__(self, config: Unsup3DConfig, data: PhotosConfig) -> None:
        super().__init__(config, data)
        self.model = _build_model(config, data.size)
        self.vgg = VGGFeatures() if config.loss.feature and not config.supervised else None
        self.scores = Unsup3DScores()
        self.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> Factors:
        """Factorize images (B, 3, S, S) in [-1, 1]."""
        return self.model(image)

    def training_step(self, batch: Photos, batch_index: int) -> Tensor:
        steps = int(self.trainer.estimated_stepping_batches)
        self.model.follow_schedule(self.global_step, steps, self.warm_start)
        is_early = self.global_step < self.config.loss.full_flip_until * steps and not self.warm_start
        terms, signals = self.losses(batch, flip_weight=self.on_device(1.0 if is_early else self.config.loss.flip))
        self.log_training(signals, len(batch.image))
        return self.log_losses(terms, len(batch.image))

    def losses(self, batch: Photos, flip_weight: Tensor | float) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Return the weighted terms of the objective, and the signals that show a collapse."""
        factors = self.model.factorize(batch.image)
        if self.config.supervised:
            return {"depth": depth_loss(factors, batch)}, {}
        direct = self.model.render(factors)
        flipped = self.model.render_flipped(factors, direct)
        terms = self.objective(batch.image, factors, direct, flipped, flip_weight)
        return terms, batch_signals(factors, direct, self.config.max_rotation_degrees)

    def objective(
        self, image: Tensor, factors: Factors, direct: Rendering, flipped: Rendering, flip_weight: Tensor | float
    ) -> dict[str, Tensor]:
        """Return the terms of L(direct) + flip_weight x L(flipped), where L is the pixel loss plus the feature loss."""
        weights = self.config.loss
        mask = (direct.reprojection.valid & flipped.reprojection.valid)[:, None].float()
        pixel_weights = mask * facing_weights(direct, weights.facing) if weights.facing else mask
        image_features = self.vgg(image) if self.vgg else None

        def reconstruction_terms(rendering: Rendering, sigma_channel: int) -> dict[str, Tensor]:
            rendered = rendering.image * mask
            terms = {"pixel": pixel_loss(rendered, image, pixel_weights, _channel(factors.pixel_sigma, sigma_channel))}
            if self.vgg and image_features is not None:
                sigma = _channel(factors.feature_sigma, sigma_channel)
                terms["feature"] = weights.feature * feature_loss(self.vgg(rendered), image_features, mask, sigma)
            return terms

        terms = reconstruction_terms(direct, 0)
        terms |= {f"{name}_flip": flip_weight * term for name, term in reconstruction_terms(flipped, 1).items()}
        if weights.smooth:
            terms["smooth"] = weights.smooth * smoothness_loss(factors.depth)
        return terms | added_losses(weights, factors, flipped.image, image, mask)

    def validation_step(self, batch: Photos, batch_index: int) -> None:
        factors = self(batch.image)
        self.scores.update(batch, factors, self.model.render(factors), self.model.camera)

    def predict_step(self, batch: Photos, batch_index: int) -> Factors:
        return self(batch.image)

    @torch.no_grad()
    def predict(self, image: ImageSource, *, crop: Any = "own") -> Decomposition:
        """Decompose one picture. `crop` is as `data.crop`, and by default the run's own, adapted to the picture."""
        photo = read_image(image)
        picture = cut_out(photo, frame_photo(photo, self.data, crop), self.data.size)
        return decomposition(self.model, analyse(self.model, to_signed(np.array(picture)[None]).to(self.device)))

    def compile_step(self, mode: str | None) -> None:
        """Compile all of `losses` as one graph."""
        self.losses = torch.compile(self.losses, mode=mode, dynamic=False)  # type: ignore[method-assign]

    def load_loss_weights(self) -> None:
        if self.config.supervised and self.data.layout != "synface":
            raise InputError("model.supervised needs true depth, which only data.layout=synface has.")
        if self.vgg is not None and self.config.loss.feature_weights == "imagenet" and not self.vgg.pretrained:
            self.vgg.load_imagenet()

    def start_from(self, weights: dict[str, Tensor], data: dict[str, Any]) -> list[str]:
        """Add no dome to a depth network that was trained without one."""
        ours = self.state_dict()
        first_layer = "model.depth.0.weight"
        if "model.dome" in ours and first_layer in weights and weights[first_layer].shape == ours[first_layer].shape:
            weights = {"model.dome": torch.zeros(())} | weights
        fresh = super().start_from(weights, data)
        if any(name.endswith("running_mean") for name in fresh):  # only the early stages gather a norm's statistics
            self.warm_start = False
        return fresh

    def failures(self, signals: dict[str, float]) -> dict[str, str]:
        return training_failures(signals, self.global_step, int(self.trainer.estimated_stepping_batches))

    @property
    def variant(self) -> str | None:
        return self.model.VARIANT

    def draw(self, batch: Photos) -> Media:
        return draw_photos(self.model, batch.image)

    def headline_scores(self) -> list[str]:
        return list(DEPTH_SCORES if self.data.layout == "synface" else PHOTO_SCORES)

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return score_tables(scores, self.config.supervised)

    def skipped_scores(self, scores: dict[str, float]) -> dict[str, str]:
        return skipped_scores(scores)


def _build_model(config: Unsup3DConfig, size: int) -> Autoencoder:
    if config.supervised:
        return SupervisedDepth(config, size)
    if config.template.enabled:
        return TemplateAutoencoder(config, size)
    return PaperAutoencoder(config, size)


def _channel(sigma: Tensor | None, channel: int) -> Tensor | None:
    """Return the (B, 1, H, W) sigma of the direct reconstruction (0) or of the flipped one (1)."""
    return None if sigma is None else sigma[:, channel, None]
