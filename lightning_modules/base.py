"""What a run needs from each paper's LightningModule."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from PIL import Image
from torch import Tensor
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import Optimizer
from torchmetrics import Metric

from oneview.lightning_modules.optimizer import build_optimizer
from oneview.media.images import ImageSource
from oneview.meshes import Mesh
from oneview.terminal import Table


class Media(NamedTuple):
    pictures: dict[str, Image.Image]
    meshes: Mapping[str, Mesh] = {}  # in the camera frame
    animations: Mapping[str, list[Image.Image]] = {}


class PaperModule(LightningModule):
    """Logs its losses as `train/<name>`, and its scores as `val/<name>` and `test/<name>`."""

    config: Any  # has an `optimizer`
    scores: Metric  # which the validation and test steps update
    main_score: str | None  # the highest on validation data picks best.ckpt. None keeps the last weights
    latest_terms: dict[str, Tensor]  # of the loss

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        fused = self.trainer.precision != "16-mixed"  # whose gradients would still be scaled when they are clipped
        return build_optimizer(self, self.config.optimizer, int(self.trainer.estimated_stepping_batches), fused)

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Lightning refuses to clip for a fused optimiser under bfloat16, although that scales nothing."""
        if gradient_clip_val:
            clip = clip_grad_value_ if gradient_clip_algorithm == "value" else clip_grad_norm_
            clip(self.parameters(), gradient_clip_val)

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.load_initial_weights()

    def on_validation_epoch_end(self) -> None:
        stage = "test" if self.trainer.testing else "val"
        self.log_dict({f"{stage}/{name}": value for name, value in self.scores.compute().items()})
        self.scores.reset()

    on_test_epoch_end = on_validation_epoch_end

    def load_initial_weights(self) -> None:
        """Fetch what training starts from, unless that is done. Only training needs that, and so a network."""

    def predict(self, image: ImageSource) -> Any:
        """The paper's results for one picture: a path, a PIL image, or a (3, H, W) tensor of bytes or from 0 to 1."""
        raise NotImplementedError

    def draw(self, batch: Any) -> Media:
        raise NotImplementedError

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        """The scores, laid out for the terminal."""
        raise NotImplementedError

    def headline_scores(self) -> list[str]:
        """What a comparison shows, unless it is asked for others."""
        raise NotImplementedError

    def log_losses(self, terms: dict[str, Tensor], batch_size: int) -> Tensor:
        """Log the weighted terms and return their sum. If it is not finite, then neither is its gradient."""
        self.latest_terms = {name: term.detach() for name, term in terms.items()}
        total = torch.stack([term.float() for term in terms.values()]).sum()
        total = total * (1 + 0 * total.detach())
        self.log("train/loss", total, batch_size=batch_size)
        self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=batch_size)
        return total
