"""The authors' models by name. Each is fetched and converted once, into a run folder in the cache."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from oneview.config import Config, load_config
from oneview.datamodules.download import Source, download, download_folder, visible_entries
from oneview.errors import InputError
from oneview.files import cache_folder
from oneview.folders import list_files, with_suffixes
from oneview.lightning_modules.base import PaperModule
from oneview.published import MODELS, names_a_model
from oneview.runs.checkpoints import load_run
from oneview.runs.importing import convert_checkpoint
from oneview.settings import require_known


def locate_run(run: str | Path) -> Path:
    """Return where a run is. For a name such as authors/meshrcnn_pix3d, the first call fetches it."""
    run = Path(run)
    if not names_a_model(run):
        return run
    require_known("model", run.as_posix(), MODELS)
    folder = cache_folder() / run
    if not _is_converted(folder):
        with FileLock(folder / ".lock"):  # the ranks of one job all arrive here
            if not _is_converted(folder):
                convert_checkpoint(_download_checkpoint(MODELS[run.as_posix()].url, folder), folder, like=run.name)
    return folder


def open_run(run: str | Path, overrides: Sequence[str] = ()) -> tuple[PaperModule, Config]:
    """Load a run folder, a checkpoint or one of the authors' models."""
    module, config = load_run(locate_run(run), overrides)
    if names_a_model(Path(run)):  # its copy in the cache serves every working folder
        config.data.root = load_config(Path(run).name, overrides).data.root
    return module, config


def _is_converted(folder: Path) -> bool:
    return (folder / "checkpoints/best.ckpt").exists()


def _download_checkpoint(url: str, folder: Path) -> Path:
    if not url.endswith(".zip"):
        return download(Source(url), folder)
    unpacked = folder / "unpacked"
    if not visible_entries(unpacked):
        download_folder(Source(url), unpacked)
    checkpoints = with_suffixes(list_files(unpacked), {".pth"})
    if not checkpoints:
        raise InputError(f"{url} holds no .pth file. Delete {folder}, and try again.")
    return checkpoints[-1]  # they are numbered by epoch
