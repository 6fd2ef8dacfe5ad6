"""The `oneview` command. Each subcommand imports what it needs, so that `--help` and `list` answer at once."""

import gc
import logging
import sys
import warnings
from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from oneview import experiments, published
from oneview.errors import InputError, StoppedError
from oneview.terminal import Table, print_table, say

app = typer.Typer(
    help="Shape and motion from one image.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
data_app = typer.Typer(help="Download, generate and check datasets.", no_args_is_help=True)
app.add_typer(data_app, name="data")

Experiment = Annotated[str, typer.Argument(metavar="EXP", help="A name from `oneview list`, or a YAML file.")]
Run = Annotated[Path, typer.Argument(help="A run folder, a checkpoint, or a model from `oneview list`.")]
NewFolder = Annotated[Path, typer.Option(help="A new folder.")]
Slurm = Annotated[bool, typer.Option("--slurm", help="Submit to SLURM instead of running here.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as preset=cpu seed=1.")]


class Downloadable(StrEnum):
    PIX3D = "pix3d"
    SHAPENET = "shapenet"
    SYNFACE = "synface"
    CAT_COMBINED = "cat_combined"
    SYNCAR = "syncar"
    EXERCISE = "exercise"


class Generatable(StrEnum):
    FURNITURE = "furniture"
    RENDERINGS = "renderings"
    MESHES = "meshes"
    HEADS = "heads"
    MASKS = "masks"
    CARS = "cars"
    SHAPES = "shapes"


@app.command("list")
def list_experiments() -> None:
    """List the experiments, presets and sweeps, and the authors' trained models."""
    kinds = {"experiment": experiments.experiments(), "preset": experiments.presets(), "sweep": experiments.sweeps()}
    for kind, files in kinds.items():
        print_table(Table([kind, ""], [[name, experiments.describe(path)] for name, path in files.items()]))
    print_table(Table(["model", ""], [[name, model.description] for name, model in published.MODELS.items()]))


@app.command(context_settings={"ignore_unknown_options": True})  # `wandb agent` writes overrides as --key=value
def train(
    experiment: Experiment,
    overrides: Overrides = None,
    show: Annotated[
        bool, typer.Option("--show", help="Print every setting and its meaning, and do not train.")
    ] = False,
    slurm: Slurm = False,
) -> None:
    """Train an experiment, and score it. With the same run.dir, it continues a stopped run."""
    _load_libraries()
    from oneview import runs
    from oneview.config import load_config
    from oneview.config.meanings import as_commented_yaml

    config = load_config(experiment, [override.removeprefix("--") for override in overrides or []])
    if show:
        say(as_commented_yaml(config))
        return
    (runs.submit if slurm else runs.train)(config)


@app.command()
def sweep(
    name: Annotated[str, typer.Argument(metavar="SWEEP", help="A name from `oneview list`, or a YAML file.")],
    overrides: Overrides = None,
    slurm: Slurm = False,
) -> None:
    """Train each variant with each seed, and compare them. Run it again to continue."""
    _load_libraries()
    from oneview import runs
    from oneview.config.sweeps import load_sweep

    runs.run_sweep(load_sweep(name, overrides or []), slurm)


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders of them.")],
    scores: Annotated[str, typer.Option(help="Names from scores.json, with commas between them.")] = "",
    out: Annotated[Path | None, typer.Option(help="A new folder for an HTML report, Markdown, CSV and LaTeX.")] = None,
) -> None:
    """Tabulate runs' scores, with their mean and spread over seeds and the keys that differ."""
    from oneview.files import check_unused
    from oneview.reports.comparison import Comparison
    from oneview.reports.page import write_reports
    from oneview.reports.results import find_runs
    from oneview.reports.tables import ScoreTable

    check_unused(out, "--out")
    comparison = Comparison(find_runs(runs), scores.replace(",", " ").split())
    ScoreTable(comparison).show()
    if out:
        write_reports(comparison, out.expanduser())


@app.command("eval")
def evaluate(run: Run, overrides: Overrides = None) -> None:
    """Score a trained run again, perhaps on other data."""
    _load_libraries()
    from oneview import runs

    runs.evaluate(run, overrides or [])


@app.command()
def predict(
    run: Run,
    out: NewFolder,
    inputs: Annotated[list[Path] | None, typer.Argument(help="Photos, videos and folders of them.")] = None,
    split: Annotated[
        Literal["train", "val", "test"] | None, typer.Option(help="A part of the run's own data, in place of inputs.")
    ] = None,
    animations: Annotated[
        int, typer.Option(min=0, help="How many of the inputs get GIFs, which are slow to make.")
    ] = 100,
    crop: Annotated[
        str | None, typer.Option(help="A centred square's side, or top,left,height,width. By default, the run's own.")
    ] = None,
    faces: Annotated[bool, typer.Option("--faces", help="Unsup3D: frame each picture on its largest face.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Take the largest centred square.")] = False,
    samples: Annotated[int, typer.Option(min=1, max=64, help="Visual Dynamics: futures of each input.")] = 8,
    motion: Annotated[
        list[Path] | None, typer.Option(help="Visual Dynamics: a video, or twice for two frames, to copy motion from.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, max=64, help="Visual Dynamics: frames to extrapolate.")] = 4,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Visual Dynamics: draws other futures.")] = 0,
    focal_length_px: Annotated[
        float | None, typer.Option(min=1, max=1e7, help="Mesh R-CNN: in the photo's pixels.")
    ] = None,
    focal_length_35mm: Annotated[
        float | None,
        typer.Option(min=1, max=1e4, help="Mesh R-CNN: the 35 mm equivalent. By default EXIF's, or else 35."),
    ] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Mesh R-CNN: of a detection.")] = 0.5,
    stages: Annotated[bool, typer.Option("--stages", help="Mesh R-CNN: also write voxels and each stage.")] = False,
    frames: Annotated[bool, typer.Option("--frames", help="Also write a folder for each frame of a video.")] = False,
    paper: Annotated[str | None, typer.Option(help="For a model of your own: its code, as file.py:NAME.")] = None,
) -> None:
    """Turn photos and videos into shapes or possible futures, as pictures, meshes and animations."""
    _load_libraries()
    from oneview import runs
    from oneview.lightning_modules.writer import PredictOptions
    from oneview.media.cropping import parse_crop

    overrides = [str(path) for path in inputs or [] if str(path).startswith("data.root=") and not path.exists()]
    inputs = [path for path in inputs or [] if str(path) not in overrides]
    if paper:
        overrides.append(f"paper={paper}")
    if bool(inputs) == bool(split):
        raise InputError("Give either some photos, videos or folders, or --split.")
    if split and (crop or faces or whole):
        raise InputError("--split frames each sample as training does. Leave out --crop, --faces and --whole.")
    if sum([bool(crop), faces, whole]) > 1:
        raise InputError("Give only one of --crop, --faces and --whole.")
    if focal_length_px and focal_length_35mm:
        raise InputError("Give only one of --focal-length-px and --focal-length-35mm.")
    options = PredictOptions(
        animations=animations,
        crop=parse_crop(crop) if crop else None,
        faces=faces,
        whole=whole,
        samples=samples,
        motion=motion or (),
        steps=steps,
        seed=seed,
        focal_length_px=focal_length_px,
        focal_length_35mm=focal_length_35mm,
        min_score=min_score,
        stages=stages,
        frames=frames,
    )
    runs.predict(run, inputs, out, options, overrides, split)


@app.command("import")
def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="An Unsup3D or Mesh R-CNN checkpoint of the authors'.")],
    out: NewFolder,
    like: Annotated[
        str | None, typer.Option(help="The experiment that it was trained as, such as unsup3d_cat.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Make a run folder from a released checkpoint, without running any code in it."""
    _load_libraries()
    from oneview import runs

    runs.import_checkpoint(checkpoint, out, like, overrides or [])


@app.command()
def doctor() -> None:
    """Show versions and devices, and try the kernels on each."""
    from oneview.doctor import report

    if not report():
        raise typer.Exit(1)


@data_app.command()
def download(
    dataset: Downloadable, out: Annotated[Path | None, typer.Option(help="By default, data/DATASET.")] = None
) -> None:
    """Download and unpack a public dataset. Run it again to carry on after an interruption."""
    from oneview.datamodules.public import download_dataset

    download_dataset(dataset, (out or Path("data", dataset)).expanduser())


@data_app.command()
def generate(
    dataset: Generatable,
    out: NewFolder,
    settings: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="See docs/data.md.")] = None,
) -> None:
    """Draw a dataset: furniture, renderings or meshes for Mesh R-CNN; heads, masks or cars for Unsup3D; or shapes."""
    from oneview.config import load_settings
    from oneview.datamodules.furniture.generate import (
        SPLIT_NAME,
        DetailedFurnitureConfig,
        FurnitureConfig,
        generate_furniture,
    )
    from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
    from oneview.datamodules.shapenet.generate import generate_renderings
    from oneview.datamodules.symmetric.generate import (
        CarsConfig,
        HeadsConfig,
        SubjectsConfig,
        generate_cars,
        generate_subjects,
    )
    from oneview.datamodules.synthetic_shapes.generate import ShapeFilesConfig, generate_shapes
    from oneview.runs.memory import keep_freed_memory

    generators: dict[str, tuple[type, Callable[..., None], str]] = {
        "furniture": (DetailedFurnitureConfig, generate_furniture, f"meshrcnn_pix3d data.split={SPLIT_NAME}"),
        "renderings": (FurnitureConfig, generate_renderings, "meshrcnn_shapenet"),
        "meshes": (MeshScenesConfig, generate_mesh_scenes, "meshrcnn_manifest"),
        "heads": (HeadsConfig, generate_subjects, "unsup3d_synface data.crop=null"),
        "masks": (SubjectsConfig, generate_subjects, "unsup3d_synface data.crop=null"),
        "cars": (CarsConfig, generate_cars, "unsup3d_syncar data.layout=synface data.crop=null"),
        "shapes": (ShapeFilesConfig, generate_shapes, "dynamics_video data.flip=false"),
    }
    schema, write, experiment = generators[dataset]
    keep_freed_memory()
    write(out.expanduser(), load_settings(schema, settings or []))
    preset = "transfer" if dataset in ("furniture", "meshes") else "cpu"  # only that one carries over to photos
    say(f"Train on it with: oneview train {experiment} preset={preset} data.root={out}")


@data_app.command()
def check(experiment: Experiment, overrides: Overrides = None) -> None:
    """Read every file that an experiment would use, name the bad ones, and draw a preview."""
    _load_libraries()
    from oneview import runs
    from oneview.config import load_config

    runs.check_data(load_config(experiment, overrides or []))


def _load_libraries() -> None:
    """Import what the commands need, and drop the advice that Lightning gives on every run."""
    gc.disable()  # importing makes no garbage, and looking for it takes a fifth of the time
    import_module("oneview.runs")
    gc.enable()
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "does not have many workers",
        "worker processes in total",  # the recipes suit GPU nodes, and extra workers only idle
        "dataloader is not resumable",  # ours starts from the step
        "`srun` command is available",
        "sync_dist=True",  # the scores gather themselves
        "across ranks is zero",  # there is no validation data
        "smaller than the logging interval",
        "LeafSpec",
        "You requested to overfit",
        "in eval mode at the start of training",  # frozen batch norm
    ):
        warnings.filterwarnings("ignore", f".*{message}")


def main() -> None:
    try:
        app()
    except InputError as error:
        # A loader worker wraps the message in its own traceback.
        sys.exit(f"Error: {str(error).rpartition('InputError: ')[2].strip()}")
    except StoppedError as stop:
        say(str(stop))
        sys.exit(stop.EXIT_STATUS)
    except OSError as error:
        if not error.strerror:
            raise
        sys.exit(f"Error: {error.strerror}: {error.filename or 'while writing'}. Check the path and the free space.")
