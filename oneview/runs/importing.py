"""`oneview import`."""

from collections.abc import Sequence
from pathlib import Path

from oneview.config import Config, load_config
from oneview.errors import InputError
from oneview.files import check_unused
from oneview.lightning_modules.paper import Released
from oneview.papers import PAPERS
from oneview.runs.checkpoints import build_module, save_weights
from oneview.runs.folder import write_config
from oneview.terminal import say
from oneview.torch_files import read_torch_file

# What the authors' trainers pickle beside the weights. NumPy 2 renamed `core`.
_LOGGED_TYPES = (
    "unsup3d.meters.MetricsTrace",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
    "numpy.dtype",
)


def import_checkpoint(path: Path, out: Path, like: str | None, overrides: Sequence[str] = ()) -> None:
    """Make a run folder from a checkpoint of a paper's authors, with the settings of the experiment `like`."""
    check_unused(out, "--out")
    config = convert_checkpoint(path, out, like, overrides)
    say(f"Imported as {config.name}. Try: oneview predict {out} PHOTO --out results")


def convert_checkpoint(path: Path, out: Path, like: str | None, overrides: Sequence[str] = ()) -> Config:
    """Write that run folder, with its checkpoint last, and return its settings."""
    paper, released = _read_released(path.expanduser())
    experiment = like or released.experiment
    if load_config(experiment).paper != paper:
        raise InputError(f"{path} is a {paper} checkpoint, so --like must be a {paper} experiment; got {like}.")
    config = load_config(experiment, [*overrides, *released.settings])
    module = build_module(config)
    released.load(module)
    write_config(out.expanduser(), config)
    save_weights(module, out.expanduser())
    return config


def _read_released(path: Path) -> tuple[str, Released]:
    """Return the paper that recognises a checkpoint, and how to import it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    reason = "it has other contents"
    try:
        checkpoint = read_torch_file(path, ignored=_LOGGED_TYPES)
        for name, paper in PAPERS.items():
            if released := paper.recognize_released(checkpoint):
                return name, released
    except Exception as error:  # a damaged or foreign file fails in many ways
        reason = type(error).__name__
    raise InputError(
        f"{path} is not a checkpoint of the authors' Unsup3D or Mesh R-CNN, or is damaged ({reason}). "
        "Delete it, and fetch it again."
    )
