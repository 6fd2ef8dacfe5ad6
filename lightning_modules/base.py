"""What a run needs from each paper's LightningModule."""

from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from PIL import Image
from torch import Tensor

from oneview.errors import InputError
from oneview.meshes import Mesh
from oneview.terminal import Table


class Media(NamedTuple):
    pictures: dict[str, Image.Image]
    meshes: dict[str, Mesh]  # in the camera frame


class PaperModule(LightningModule):
    """Logs its losses as `train/<name>`, and its scores as `val/<name>` and `test/<name>`."""

    main_score: str  # higher is better; it picks best.ckpt

    def load_initial_weights(self) -> None:
        """Fetch what training starts from. Reopening a run skips this, so it needs no network."""

    def draw(self, batch: Any) -> Media:
        raise NotImplementedError

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        """The scores, laid out for the terminal."""
        return [Table(["score", "value"], [[name, f"{value:.4g}"] for name, value in scores.items()])]

    def log_losses(self, terms: dict[str, Tensor], batch_size: int) -> Tensor:
        """Log the weighted terms and return their sum, which must be finite."""
        total = torch.stack([term.float() for term in terms.values()]).sum()
        if not total.isfinite():
            names = ", ".join(name for name, term in terms.items() if not term.isfinite())
            raise InputError(
                f"Training diverged at step {self.global_step}: these losses are not finite: {names}. "
                "Lower model.optimizer.lr or set trainer.gradient_clip_val."
            )
        self.log("train/loss", total, prog_bar=True, batch_size=batch_size)
        self.log_dict({f"train/{name}": term for name, term in terms.items()}, batch_size=batch_size)
        return total
