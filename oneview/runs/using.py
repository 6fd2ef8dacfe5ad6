"""`oneview predict` and `oneview import`."""

from collections.abc import Sequence
from pathlib import Path

import torch

from oneview.config import load_config
from oneview.datamodules.base import listing
from oneview.errors import InputError
from oneview.lightning_modules.base import PredictOptions
from oneview.lightning_modules.unsup3d import released
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.media.inputs import find_inputs
from oneview.papers import PAPERS
from oneview.runs.checkpoints import load_run, save_weights
from oneview.runs.folder import check_unused, write_config
from oneview.terminal import say


def predict(
    run: Path, inputs: Sequence[Path], out: Path, options: PredictOptions, overrides: Sequence[str] = ()
) -> None:
    """Write a run's results for photos, videos and folders into the new folder `out`."""
    check_unused(out, "--out")
    found = find_inputs(inputs)
    module, config = load_run(run, overrides)
    if (write_results := PAPERS[config.paper].predict) is None:
        raise InputError(f"`oneview predict` does not take {config.paper} runs. `oneview eval` draws their results.")
    for name, value in options._asdict().items():
        if value != options._field_defaults[name] and name not in PAPERS[config.paper].predict_options:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {config.paper} runs. Leave it out.")
    if problems := write_results(
        module.to("cuda" if torch.cuda.is_available() else "cpu"), found, out.expanduser(), options
    ):
        raise InputError(f"These inputs have no results:{listing(problems)}")


def import_checkpoint(path: Path, out: Path, like: str | None, overrides: Sequence[str] = ()) -> None:
    """Make a run folder from a checkpoint of the authors' Unsup3D, with the settings of the experiment `like`."""
    check_unused(out, "--out")
    networks = released.read_released(path.expanduser())
    config = load_config(like or released.experiment_for(networks), [*overrides, *released.SETTINGS])
    if config.paper != "unsup3d":
        raise InputError(f"--like must be an Unsup3D experiment, got {like}.")
    module = Unsup3D(config.model, config.data)
    released.load_released(module, networks)
    save_weights(module, config, out.expanduser())
    write_config(out.expanduser(), config)
    say(f"Imported as {config.name}. Try: oneview predict {out} PHOTO --out results")
