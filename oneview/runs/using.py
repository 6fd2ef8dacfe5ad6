"""`oneview predict`, `oneview import` and `oneview data check`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from oneview.config import Config, load_config
from oneview.datamodules.base import listing, problems_shown
from oneview.errors import InputError
from oneview.files import atomic, check_unused
from oneview.lightning_modules.paper import Released
from oneview.lightning_modules.writer import PredictOptions
from oneview.media.inputs import find_inputs
from oneview.papers import PAPERS
from oneview.reports.gallery import write_gallery
from oneview.runs.checkpoints import load_run, save_weights
from oneview.runs.folder import next_numbered_folder, write_config
from oneview.runs.memory import keep_freed_memory
from oneview.terminal import print_table, progress_bar, say


@torch.no_grad()
def predict(run: Path, inputs: Sequence[Path], out: Path, options: PredictOptions) -> None:
    """Write a run's results for photos, videos and folders into the new folder `out`."""
    check_unused(out := out.expanduser(), "--out")
    keep_freed_memory()
    found = find_inputs(inputs)
    module, config = load_run(run)
    if (kind := PAPERS[config.paper].writer) is None:
        raise InputError(f"The paper {config.paper} has no ResultWriter, so it cannot predict. Give its Paper one.")
    for name, value in options._asdict().items():
        if value != options._field_defaults[name] and name not in ("animations", *kind.OPTIONS):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {config.paper} runs. Leave it out.")
    if options.whole:
        config.data.crop = None
    writer = kind(module.to("cuda" if torch.cuda.is_available() else "cpu"), out, options)
    with progress_bar() as bar:
        for number, source in enumerate(bar.track(chosen := writer.select(found), description="Predicting")):
            try:
                writer.write(source, animate=number < options.animations)
            except InputError as error:
                writer.problems.append(str(error))
    writer.finish()
    if folders := [out / source.name for source in found if (out / source.name).is_dir()]:
        write_gallery(out / "index.html", folders, kind.SHOWN)
        say(f"Wrote results for {len(folders)} of {len(chosen)} inputs. Open {out / 'index.html'}")
        if len(chosen) > options.animations:
            say(f"The first {options.animations} have animations. --animations changes that.")
    if writer.problems:
        raise InputError(f"These inputs have no results:{listing(writer.problems)}")


def import_checkpoint(path: Path, out: Path, like: str | None, overrides: Sequence[str] = ()) -> None:
    """Make a run folder from a checkpoint of a paper's authors, with the settings of the experiment `like`."""
    check_unused(out, "--out")
    paper, released = _read_released(path.expanduser())
    if load_config(like or released.experiment).paper != paper:
        raise InputError(f"{path} is a {paper} checkpoint, so --like must be a {paper} experiment; got {like}.")
    config = load_config(like or released.experiment, [*overrides, *released.settings])
    module = PAPERS[paper].module(config.model, config.data)
    released.load(module)
    save_weights(module, config, out.expanduser())
    write_config(out.expanduser(), config)
    say(f"Imported as {config.name}. Try: oneview predict {out} PHOTO --out results")


class _MetricsTrace:
    """Stands in for the one object that Unsup3D's training checkpoints pickle, so that no code has to run."""


def _read_released(path: Path) -> tuple[str, Released]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    reason = "it has other contents"
    try:
        with torch.serialization.safe_globals([(_MetricsTrace, "unsup3d.meters.MetricsTrace")]):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        for name, paper in PAPERS.items():
            if released := paper.recognize_released(checkpoint):
                return name, released
    except Exception as error:  # a damaged or foreign file fails in many ways
        reason = type(error).__name__
    raise InputError(
        f"{path} is not a checkpoint of the authors' Unsup3D or ShapeNet Mesh R-CNN, or is damaged ({reason}). "
        "Fetch it again."
    )


def check_data(config: Config) -> None:
    """Read every file, name all the bad ones, and draw some samples."""
    shown = problems_shown.set(sys.maxsize)
    try:
        data = PAPERS[config.paper].datamodule(config.data, config.seed)
        print_table(data.summary())
    finally:
        problems_shown.reset(shown)
    check_unused(config.run.dir, "run.dir")
    folder = (
        config.run.dir.expanduser() if config.run.dir else next_numbered_folder(Path("runs", config.name, "checks"))
    )
    with atomic(folder / "preview.png") as partial:
        data.preview().save(partial)
    say(f"\nCheck that the labels line up in {folder / 'preview.png'}")
