"""The keys that every experiment has. Each paper supplies its own `model` and `data`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from omegaconf import MISSING

from oneview.limits import AtLeast, Between


@dataclass
class RunConfig:
    dir: Path | None = None  # the run's folder, by default runs/<name>/<next free number>
    init_from: Path | None = None  # a run folder, checkpoint or authors' model whose weights this run starts from
    checkpoint_every_steps: Annotated[int, AtLeast(1)] = 1000  # how often last.ckpt is written
    pictures_every_steps: Annotated[int, AtLeast(1)] = 1000  # how often pictures of the results are drawn


@dataclass
class TrainerConfig:
    """Passed to Lightning's Trainer under the same names."""

    max_steps: Annotated[int | None, AtLeast(1)] = None  # the run's length in optimiser steps
    max_epochs: Annotated[int, AtLeast(1)] = 1  # passes over the data; it counts only if max_steps is null
    max_time: str | None = None  # ends and scores the run after this long, as DD:HH:MM:SS
    accelerator: Literal["auto", "cpu", "cuda", "gpu"] = "auto"  # the kind of device. auto takes a GPU if there is one
    devices: int | list[int] | str = "auto"  # how many devices on each machine, or which ones
    num_nodes: Annotated[int, AtLeast(1)] = 1  # how many machines
    strategy: str = "auto"  # how Lightning shares the work among the devices
    # Of training. auto is bfloat16 where the hardware has it.
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    # Whether to torch.compile the training step. reduce-overhead also replays it as a CUDA graph.
    compile: bool | Literal["reduce-overhead"] = False
    accumulate_grad_batches: Annotated[int, AtLeast(1)] = 1  # the fewest batches that a step is split into
    gradient_clip_val: Annotated[float | None, AtLeast(0)] = None  # the limit on the gradients, or null for none
    gradient_clip_algorithm: Literal["norm", "value"] = "norm"  # whether that limits their norm or each value
    val_check_interval: Annotated[float | int, AtLeast(1e-6)] = 0.25  # steps between validations, or a share of the run
    limit_val_batches: Annotated[float | int, AtLeast(0)] = 1.0  # how many batches are validated on, or what share
    limit_test_batches: Annotated[float | int, AtLeast(1e-6)] = 1.0  # the same for the test part
    log_every_n_steps: Annotated[int, AtLeast(1)] = 20  # how often the losses are recorded
    enable_progress_bar: bool = True  # whether progress is shown
    deterministic: bool = False  # whether a GPU uses repeatable algorithms. CPU runs repeat without it
    benchmark: bool = False  # whether cuDNN searches for its fastest convolutions
    sync_batchnorm: bool = False  # whether batch norm shares its statistics among the devices
    detect_anomaly: bool = False  # whether autograd names the operation that makes a NaN, which is slow
    profiler: Literal["simple", "advanced", "pytorch"] | None = None  # which of Lightning's profilers to run
    fast_dev_run: bool | int = False  # runs one batch of each kind, or this many, to check that everything works
    min_steps: Annotated[int | None, AtLeast(0)] = None  # steps before which a callback cannot stop the run
    num_sanity_val_steps: Annotated[int, AtLeast(-1)] = 0  # validation batches to run before training
    enable_model_summary: bool = False  # whether Lightning lists the layers
    inference_mode: bool = True  # whether scoring runs under torch.inference_mode

    # Trains on only this many batches. This key and the next four give the run real epochs.
    overfit_batches: Annotated[float | int, AtLeast(0)] = 0
    # How many batches make an epoch, or what share.
    limit_train_batches: Annotated[float | int | None, AtLeast(1e-6)] = None
    # Epochs between validations, in place of val_check_interval.
    check_val_every_n_epoch: Annotated[int | None, AtLeast(1)] = None
    min_epochs: Annotated[int | None, AtLeast(0)] = None  # epochs before which a callback cannot stop the run
    # Epochs after which the loaders are built again, or 0 for never.
    reload_dataloaders_every_n_epochs: Annotated[int, AtLeast(0)] = 0

    @property
    def has_real_epochs(self) -> bool:
        limits = self.overfit_batches or self.limit_train_batches
        by_epoch = self.check_val_every_n_epoch or self.min_epochs or self.reload_dataloaders_every_n_epochs
        return bool(limits or by_epoch)


@dataclass
class KernelsConfig:
    backend: Literal["oneview", "pytorch3d"] = "oneview"  # whose chamfer and rasterizer the steps run on


@dataclass
class WandbConfig:
    # auto follows WANDB_MODE if that is set, and is otherwise online exactly when you are logged in.
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "oneview"  # the W&B project
    entity: str | None = None  # the W&B user or team, by default your own
    name: str | None = None  # the run's name in W&B
    group: str | None = None  # the W&B group. A sweep's runs share one
    tags: list[str] = field(default_factory=list)  # the run's tags in W&B


@dataclass
class Config:
    name: str = MISSING  # the experiment's name, which its runs' folder takes
    paper: str = MISSING  # a name in `oneview/papers.py`, or `file.py:NAME` or `package.module:NAME` for your own
    variant: str | None = None  # the run's name in a sweep
    preset: str | None = None  # the preset that shrinks the recipe, which a demo names itself
    # Decides the initial weights, the order of the samples and their augmentation.
    seed: Annotated[int, Between(0, 2**32 - 1)] = 0
    run: RunConfig = field(default_factory=RunConfig)
    data: Any = MISSING
    model: Any = MISSING
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    kernels: KernelsConfig = field(default_factory=KernelsConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    slurm: dict[str, Any] = field(default_factory=dict)  # sbatch's options, for `--slurm`
