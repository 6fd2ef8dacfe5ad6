"""The template behind the interface of the paper's model, and its schedule."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.model import Autoencoder, Factors, Light, Rendering
from oneview.lightning_modules.unsup3d.networks import ConfidenceNetwork, map_network, resized
from oneview.lightning_modules.unsup3d.template.networks import Reading, TemplateNetwork

# Of the view, light and blend. The reader expects the first view to fall short, so a whole second step overshoots.
_SECOND_READING_SHARES = 0.25, 0.5, 0.5
# The paper's light stays within 45 degrees of the front, but a head that turns from a lamp needs more.
_WIDEST_LIGHT_RADIANS = 1.4
_BLEND_CERTAINTY = 0.05  # in fitting the albedo, the blend counts as much as a pixel with this squared shading

# Shares of the run. The means go first, or albedo's changes would explain the shading before the light is learnt.
_CHANGES_FROM = 0.15
_CHANGES_WHOLE = 0.3
_FIXED_STATISTICS_FROM = 0.3  # a batch's own statistics jitter the view by more than its final error
_LONGEST_SCHEDULE = 3000  # steps. A longer run starts no more slowly than one of this length
_EARLY_SIGMA_SIDE = 8  # at full size it soon discounts the eyes and mouth, which are what the view is learnt from


class TemplateAutoencoder(Autoencoder):
    VARIANT = "the template model (model.template.enabled)"

    def __init__(self, config: Unsup3DConfig, size: int) -> None:
        super().__init__(config, size)
        width = config.width
        self.template = TemplateNetwork(config, size)
        if not config.light_model:
            self.shading = map_network(1, width.albedo, width.finest, size)
        if config.confidence:
            self.confidence = ConfidenceNetwork(width.confidence, size, for_features=config.loss.feature > 0)

    def factorize(self, image: Tensor) -> Factors:
        if self.training and len(image) < 2:
            raise InputError("model.template needs at least 2 images on each device. Raise data.batch_size.")
        image = image.contiguous(memory_format=torch.channels_last)
        return self._factors(image, self._read(image, self.template.rough(image)))

    def forward(self, image: Tensor) -> Factors:
        """Read each image a second time, from its corrected view, and average the two readings."""
        image = image.contiguous(memory_format=torch.channels_last)
        first = self._read(image, self.template.rough(image))
        second = self._read(image, first.view)
        factors = self._factors(image, Reading(*map(torch.lerp, first, second, _SECOND_READING_SHARES, strict=True)))
        return (
            factors._replace(albedo=self._fitted_albedo(image, factors)) if self.config.template.fit_albedo else factors
        )

    def render_flipped(self, factors: Factors, direct: Rendering) -> Rendering:
        """Each map that is to be flipped is symmetric by construction, so the two renderings are the same."""
        return direct

    def follow_schedule(self, step: int, steps: int, warm_start: bool) -> None:
        progress = 1 if warm_start else step / min(steps, _LONGEST_SCHEDULE)
        self.train(progress < _FIXED_STATISTICS_FROM)  # which also ends the coarse confidence
        change_share = (progress - _CHANGES_FROM) / (_CHANGES_WHOLE - _CHANGES_FROM)
        self.template.change_share.fill_(min(max(change_share, 0), 1))
        self.template.depth_share.fill_(progress >= self.config.template.dome_until)

    def _fitted_albedo(self, image: Tensor, factors: Factors) -> Tensor:
        """Return the symmetric albedo that best explains the photo under the predicted shape, view and light.

        A blend of a few learnt maps has no glasses, beards or stripes. This is the least-squares fit to both halves of
        the photo, drawn towards that blend where they are dark or hidden.
        """
        with torch.autocast(image.device.type, enabled=False):
            shading = factors.shading(self.camera.normals(factors.depth))
            seen = self.camera.pull_back(image + 1, factors.depth, factors.view)
            weights = self.camera.visible(factors.depth, factors.view)[:, None] * shading
        evidence = weights * seen
        certainty = weights * shading
        if self.config.flip_albedo:
            evidence = evidence + evidence.flip(-1)
            certainty = certainty + certainty.flip(-1)
        albedo = (evidence + _BLEND_CERTAINTY * (factors.albedo + 1)) / (certainty + _BLEND_CERTAINTY)
        return (albedo - 1).clamp(-1, 1)

    def _read(self, image: Tensor, raw_view: Tensor) -> Reading:
        return self.template.read(raw_view, partial(self._turn_to_front, image))

    def _turn_to_front(self, image: Tensor, raw_depth: Tensor, raw_view: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            return self.camera.pull_back(image, self.to_depth(raw_depth), self.to_view(raw_view))

    def _factors(self, image: Tensor, reading: Reading) -> Factors:
        depth, albedo = self.template.maps(reading.blend)
        pixel_sigma, feature_sigma = self.confidence(image) if self.config.confidence else (None, None)
        if pixel_sigma is not None and self.training:
            pixel_sigma = resized(F.adaptive_avg_pool2d(pixel_sigma, _EARLY_SIGMA_SIDE), pixel_sigma.shape[-1])
        light = self._light(image, reading)
        view = self.to_view(reading.view)
        return Factors(self.to_depth(depth), albedo.contiguous().tanh(), view, light, pixel_sigma, feature_sigma)

    def _light(self, image: Tensor, reading: Reading) -> Light | Tensor:
        if not self.config.light_model:
            return self.to_shading(self.shading(image))
        strengths, angles = reading.light.split(2, 1)
        return self.to_light(strengths, (_WIDEST_LIGHT_RADIANS * angles).tan())
