"""What a run needs from each paper's LightningModule."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from PIL import Image
from torch import Tensor
from torchmetrics import Metric

from oneview.lightning_modules.optimizer import build_optimizer
from oneview.meshes import Mesh
from oneview.terminal import Table


class Media(NamedTuple):
    pictures: dict[str, Image.Image]
    meshes: Mapping[str, Mesh] = {}  # in the camera frame
    animations: Mapping[str, list[Image.Image]] = {}


class PredictOptions(NamedTuple):
    crop: list[int] | None = None  # in place of the run's own
    faces: bool = False  # frame each picture on its largest face
    whole: bool = False  # or on its largest centred square
    samples: int = 8  # futures of each frame
    motion: Sequence[Path] = ()  # a video or two frames, whose motion is put on each input
    steps: int = 4  # frames to extrapolate
    seed: int = 0
    focal_length_px: float | None = None
    focal_length_35mm: float | None = None
    min_score: float = 0.5
    stages: bool = False  # also write the voxels and each stage's mesh


class Released(NamedTuple):
    """How to import a checkpoint of a paper's authors."""

    experiment: str  # that it fits, unless the user names another
    settings: list[str]  # that its weights were trained with, whatever the experiment says
    load: Callable[[Any], None]  # into the module


class PaperModule(LightningModule):
    """Logs its losses as `train/<name>`, and its scores as `val/<name>` and `test/<name>`."""

    config: Any  # has an `optimizer`
    scores: Metric  # which the validation and test steps update
    main_score: str | None  # the highest on validation data picks best.ckpt. None keeps the last weights
    latest_terms: dict[str, Tensor]  # of the loss

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        fused = self.trainer.precision == "32-true"  # under mixed precision, Lightning cannot clip a fused optimiser
        return build_optimizer(self, self.config.optimizer, int(self.trainer.estimated_stepping_batches), fused)

    def on_validation_epoch_end(self) -> None:
        stage = "test" if self.trainer.testing else "val"
        self.log_dict({f"{stage}/{name}": value for name, value in self.scores.compute().items()})
        self.scores.reset()

    on_test_epoch_end = on_validation_epoch_end

    def load_initial_weights(self) -> None:
        """Fetch what training starts from. Reopening a run skips this, so it needs no network."""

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
        self.log("train/loss", total, prog_bar=True, batch_size=batch_size)
        self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=batch_size)
        return total
