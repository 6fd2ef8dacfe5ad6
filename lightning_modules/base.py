"""What a run needs from each paper's LightningModule."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, get_type_hints

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.optim import Optimizer
from torchmetrics import Metric

from oneview import __version__
from oneview.checkpoints import FORMAT_VERSION, find_checkpoint, read_checkpoint
from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.lightning_modules.optimizer import build_optimizer
from oneview.media.images import ImageSource
from oneview.meshes import Mesh
from oneview.settings import parse_settings, plain
from oneview.terminal import Table

_GRAPHS_PER_STACK = 4  # training and scoring, each at one size and then at any


class Media(NamedTuple):
    pictures: dict[str, Image.Image]
    meshes: Mapping[str, Mesh] = {}  # in the camera frame
    animations: Mapping[str, list[Image.Image]] = {}


class PaperModule(LightningModule):
    """Logs its losses as `train/<name>`, and its scores as `val/<name>` and `test/<name>`.

    Args:
        config: the `model.*` settings, which include an `optimizer`.
        data: the `data.*` settings.
    """

    PAPER: str | None = None  # its name in the table of papers
    PLAIN_STACKS: tuple[type, ...] = (nn.Sequential,)  # the kinds of submodule that `compile_step` compiles

    scores: Metric  # which the validation and test steps update
    main_score: str | None = None  # the highest on validation data picks best.ckpt. None keeps the last weights
    pretrained_prefix = ""  # of the weights that `load_initial_weights` supplies. If a run has them all, it is skipped
    latest_terms: dict[str, Tensor]  # of the loss
    gradient_norm: Tensor | None = None  # of this step, if a callback has computed it already

    def __init__(self, config: Any = None, data: Any = None) -> None:
        super().__init__()
        self.config = config
        self.data = data
        if config is not None and data is not None:
            self.save_hyperparameters({"model": plain(config), "data": plain(data)})
        self.experiment: Any = None  # all the settings, which `oneview.build` and `oneview.load` give it
        self.trained_on: np.ndarray | None = None  # the content hashes of every sample that it is known to have seen
        self.history_is_known = True  # whether those are all
        self.has_weights = False  # whether any have been loaded, which the pretrained ones must then not replace
        self.warm_start = False  # whether it started from trained weights, which warm-up schedules would spoil
        self.sample_scores: dict[str, list] = {}  # the columns of `scores.by_sample()`, after a test

    # What a paper supplies, besides its steps.

    @property
    def variant(self) -> str | None:
        """What is trained in place of the paper's network, or None for that network itself."""
        return type(self).__name__

    def load_initial_weights(self) -> None:
        """Download and load the pretrained weights. Called only before training, so that inference works offline.

        It is not called once other weights have been loaded, as it would replace them.
        """

    def load_loss_weights(self) -> None:
        """Download and load what only the loss needs and no checkpoint holds. Called before every training."""

    def start_from(self, weights: dict[str, Tensor], data: dict[str, Any]) -> list[str]:
        """Take those of another run's `weights` that fit, and return the names of the weights that got none.

        Args:
            data: that run's `data.*` settings.
        """
        current = self.state_dict()
        fitting = {name: value for name, value in weights.items() if value.shape == _shape_of(current, name)}
        if any(name.startswith(self.pretrained_prefix) for name in dict(self.named_parameters()).keys() - fitting):
            self.load_initial_weights()
        self.load_state_dict(self.state_dict() | fitting)
        self.warm_start = 2 * _count(fitting) > _count(current)
        return [name for name in current if name not in fitting]

    def compile_step(self, mode: str | None) -> None:
        """Compile what can be of a training step, with `torch.compile`'s `mode`. Checkpoints keep their names.

        By default that is each plain stack of layers, as the rest may change shape from step to step.
        """
        stacks = list(_outermost(self, self.PLAIN_STACKS))
        torch._dynamo.config.recompile_limit += _GRAPHS_PER_STACK * len(stacks)  # which they share, being of one class
        for stack in stacks:
            stack.forward = torch.compile(stack.forward, mode=mode)

    def predict(self, image: ImageSource) -> Any:
        """Return the paper's results for a path, a PIL image, or a (3, H, W) tensor of bytes or from 0 to 1."""
        raise NotImplementedError

    def draw(self, batch: Any) -> Media:
        """Draw the results for the DataModule's `preview_batch`."""
        return Media({})

    def headline_scores(self) -> list[str]:
        """Name the scores that a comparison shows, unless it is asked for others."""
        return [self.main_score] if self.main_score else []

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        """Lay the scores out for the terminal."""
        return [Table(["score", "value"], [[name, f"{value:.4g}"] for name, value in scores.items()])]

    def skipped_scores(self, scores: dict[str, float]) -> dict[str, str]:
        """Name the scores that one might look for and that are missing, each with the reason."""
        return {name: "it is undefined for these results" for name in self.headline_scores() if name not in scores}

    def failures(self, signals: dict[str, float]) -> dict[str, str]:
        """Name what is going wrong, each with its cure, from recent means of what `log_training` was given."""
        return {}

    def log_losses(self, terms: dict[str, Tensor], batch_size: int) -> Tensor:
        """Log the weighted terms, and return their sum for `training_step` to return."""
        stacked = torch.stack([term.float() for term in terms.values()])  # a copy, which outlives a CUDA graph's run
        self.latest_terms = dict(zip(terms, stacked.detach(), strict=True))
        total = propagate_nonfinite(stacked.sum())
        self.log_training({"loss": total} | terms, batch_size)
        return total

    def on_device(self, value: float) -> Tensor:
        """Return a number that follows a schedule as a tensor, so that a compiled step need not be traced again."""
        return torch.full((), value, device=self.device)

    def log_training(self, values: dict[str, Tensor], batch_size: int) -> None:
        self.log_dict({f"train/{name}": value for name, value in values.items()}, batch_size=batch_size)

    @property
    def has_weights_to_learn(self) -> bool:
        return next(self.parameters(), None) is not None

    def prepare_to_train(self) -> None:
        """Fetch whatever training still lacks."""
        if not self.has_weights:
            self.load_initial_weights()
            self.has_weights = True
        self.load_loss_weights()

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self.has_weights = True
        return super().load_state_dict(*arguments, **options)

    def remember_samples(self, datamodule: object) -> None:
        """Add a DataModule's training split to the samples that this module has seen."""
        inventory = datamodule.inventory("train") if isinstance(datamodule, DataModule) else None
        if inventory is None:
            self.history_is_known = False
        else:
            earlier = inventory.contents if self.trained_on is None else self.trained_on
            self.trained_on = np.union1d(earlier, inventory.contents)

    def remember_training(self, checkpoint: dict[str, Any]) -> None:
        """Take over the samples that a checkpoint's weights have seen. Imported ones and format 1 do not say."""
        header = checkpoint.get("oneview", {})  # with the user's own Trainer, format 1 wrote none
        hashes = header.get("trained_on")
        self.history_is_known = hashes is not None and header["history_is_known"]
        if hashes is not None:
            self.trained_on = hashes.cpu().numpy().view(np.uint64)

    # Lightning's hooks.

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.prepare_to_train()

    def on_fit_start(self) -> None:
        self.remember_samples(getattr(self.trainer, "datamodule", None))

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        fused = self.trainer.precision != "16-mixed"  # whose gradients would still be scaled when they are clipped
        return build_optimizer(self, self.config.optimizer, int(self.trainer.estimated_stepping_batches), fused)

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Clip here, as Lightning refuses to for a fused optimiser under bfloat16, although that scales nothing."""
        norm, self.gradient_norm = self.gradient_norm, None
        if not gradient_clip_val:
            return
        if gradient_clip_algorithm == "value":
            clip_grad_value_(self.parameters(), gradient_clip_val)
        elif norm is None:
            clip_grad_norm_(self.parameters(), gradient_clip_val)
        else:
            torch.nn.utils.clip_grads_with_norm_(self.parameters(), gradient_clip_val, norm)

    def test_step(self, batch: Any, batch_index: int) -> None:
        self.validation_step(batch, batch_index)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        if by_sample := getattr(self.scores, "by_sample", None):
            with self.scores.sync_context():
                self.sample_scores = by_sample()
        self._log_scores("test")

    def _log_scores(self, stage: str) -> None:
        self.log_dict({f"{stage}/{name}": value for name, value in self.scores.compute().items()})
        self.scores.reset()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add what `oneview.load` needs, whoever's Trainer this is."""
        settings = plain(self.experiment) if self.experiment else {"name": self.PAPER, "paper": self.PAPER}
        if self.config is not None and self.data is not None:  # the data may have filled in more since `__init__`
            checkpoint["hyper_parameters"] = {"model": plain(self.config), "data": plain(self.data)}
            settings |= checkpoint["hyper_parameters"]
        checkpoint["oneview"] = {
            "format": FORMAT_VERSION,
            "version": __version__,
            "config": settings,
            "trained_on": None if self.trained_on is None else torch.from_numpy(self.trained_on.view(np.int64)),
            "history_is_known": self.history_is_known,
            "warm_start": self.warm_start,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.warm_start = checkpoint.get("oneview", {}).get("warm_start", False)
        self.remember_training(checkpoint)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *arguments: Any, **options: Any) -> Self:
        """Load as Lightning does, with the stored settings as dataclasses. It takes a run folder too."""
        path = find_checkpoint(Path(checkpoint_path))
        stored = read_checkpoint(path)["oneview"]["config"]
        schemas = ChainMap(*(get_type_hints(vars(parent)["__init__"]) for parent in _with_constructors(cls)))
        for argument, section in (("config", "model"), ("data", "data")):
            if argument not in options:
                if argument not in schemas:
                    raise InputError(f"Annotate `{argument}` in {cls.__name__}.__init__ with its dataclass.")
                options[argument] = parse_settings(schemas[argument], stored[section])
        options.setdefault("weights_only", True)
        return super().load_from_checkpoint(path, *arguments, **options)


def propagate_nonfinite(loss: Tensor) -> Tensor:
    """Make the gradients NaN when the loss is not finite, so that every rank skips the step."""
    return loss * (1 + 0 * loss.detach())


def _outermost(module: nn.Module, kinds: tuple[type, ...]) -> Iterator[nn.Module]:
    for child in module.children():
        yield from [child] if isinstance(child, kinds) else _outermost(child, kinds)


def _with_constructors(module_class: type) -> list[type]:
    """Return a class and its parents, up to but without `PaperModule`, that define `__init__`."""
    parents = module_class.__mro__[: module_class.__mro__.index(PaperModule)]
    return [parent for parent in parents if "__init__" in vars(parent)]


def _shape_of(weights: Mapping[str, Tensor], name: str) -> torch.Size | None:
    return weights[name].shape if name in weights else None


def _count(weights: Mapping[str, Tensor]) -> int:
    return sum(value.numel() for value in weights.values())
