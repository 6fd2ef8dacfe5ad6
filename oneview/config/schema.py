"""The keys that every experiment has. Each paper supplies its own `model` and `data`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from omegaconf import MISSING

from oneview.limits import AtLeast, Between


@dataclass
class RunConfig:
    dir: Path | None = None  # by default runs/<name>/<next free number>
    init_from: Path | None = None  # a run folder, checkpoint or authors' model whose weights this run starts from
    checkpoint_every_steps: Annotated[int, AtLeast(1)] = 1000
    pictures_every_steps: Annotated[int, AtLeast(1)] = 1000


@dataclass
class TrainerConfig:
    """Passed to Lightning's Trainer under the same names."""

    max_steps: Annotated[int | None, AtLeast(1)] = None
    max_epochs: Annotated[int, AtLeast(1)] = 1  # passes over the data; it counts only if max_steps is null
    max_time: str | None = None  # "DD:HH:MM:SS"
    accelerator: Literal["auto", "cpu", "cuda", "gpu"] = "auto"
    devices: int | list[int] | str = "auto"
    num_nodes: Annotated[int, AtLeast(1)] = 1
    strategy: str = "auto"
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"  # bfloat16 where it is native
    # Not one of Lightning's: torch.compile the training step. reduce-overhead also replays it as a CUDA graph.
    compile: bool | Literal["reduce-overhead"] = False
    accumulate_grad_batches: Annotated[int, AtLeast(1)] = 1
    gradient_clip_val: Annotated[float | None, AtLeast(0)] = None
    gradient_clip_algorithm: Literal["norm", "value"] = "norm"
    val_check_interval: Annotated[float | int, AtLeast(1e-6)] = 0.25  # steps, or a share of the run
    limit_val_batches: Annotated[float | int, AtLeast(0)] = 1.0
    limit_test_batches: Annotated[float | int, AtLeast(1e-6)] = 1.0
    log_every_n_steps: Annotated[int, AtLeast(1)] = 20
    enable_progress_bar: bool = True
    deterministic: bool = False
    benchmark: bool = False
    sync_batchnorm: bool = False
    detect_anomaly: bool = False
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    fast_dev_run: bool | int = False
    min_steps: Annotated[int | None, AtLeast(0)] = None
    num_sanity_val_steps: Annotated[int, AtLeast(-1)] = 0
    enable_model_summary: bool = False
    inference_mode: bool = True

    # A run is one Lightning epoch, so that it continues exactly. These need real epochs, and turn them on.
    overfit_batches: Annotated[float | int, AtLeast(0)] = 0
    limit_train_batches: Annotated[float | int | None, AtLeast(1e-6)] = None
    check_val_every_n_epoch: Annotated[int | None, AtLeast(1)] = None  # in place of val_check_interval
    min_epochs: Annotated[int | None, AtLeast(0)] = None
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
    project: str = "oneview"
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)


@dataclass
class Config:
    name: str = MISSING  # the experiment's, unless set
    paper: str = MISSING  # a name in `oneview/papers.py`, or `file.py:NAME` or `package.module:NAME` for your own
    variant: str | None = None  # its name in a sweep
    preset: str | None = None
    seed: Annotated[int, Between(0, 2**32 - 1)] = 0
    run: RunConfig = field(default_factory=RunConfig)
    data: Any = MISSING
    model: Any = MISSING
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    kernels: KernelsConfig = field(default_factory=KernelsConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    slurm: dict[str, Any] = field(default_factory=dict)  # sbatch's options, for `--slurm`
