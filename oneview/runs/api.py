"""`oneview.load` and `oneview.build`."""

from pathlib import Path

from lightning import seed_everything

from oneview.checkpoints import find_checkpoint, read_checkpoint
from oneview.config import Config, load_config
from oneview.datamodules.base import DataModule
from oneview.lightning_modules.base import PaperModule
from oneview.papers import find_paper
from oneview.runs.authors import locate_run, open_run
from oneview.runs.checkpoints import build_module, start_from_run
from oneview.runs.folder import stored_settings
from oneview.runs.resuming import LAST


def load(run: str | Path, *overrides: str) -> PaperModule:
    """Open a run folder, a checkpoint or one of the authors' models by its name, on the CPU and ready to `predict`."""
    return open_run(run, overrides)[0]


def build(experiment: str | Path, *overrides: str) -> tuple[PaperModule, DataModule]:
    """Return an experiment's LightningModule and DataModule, for a Trainer of your own. It seeds everything."""
    config = load_config(str(experiment), overrides)
    module, data = assemble(config)
    if config.run.init_from:
        start_from_run(module, locate_run(config.run.init_from))
    return module, data


def assemble(config: Config) -> tuple[PaperModule, DataModule]:
    """Build the module, with fresh weights, and its data."""
    if config.run.init_from:
        _inherit_settings(config, config.run.init_from)
    data = find_paper(config.paper).datamodule(config.data, config.seed)  # first, as it may fill in the classes
    seed_everything(config.seed, verbose=False)
    return build_module(config), data


def _inherit_settings(config: Config, source: Path) -> None:
    """Take over those settings of the run `source` that its weights depend on."""
    if config.run.dir and (config.run.dir.expanduser() / LAST).exists():  # `source` may be gone by now
        earlier = stored_settings(config.run.dir) or {}
    else:
        earlier = read_checkpoint(find_checkpoint(locate_run(source)))["oneview"]["config"]
        # Another split of the same data would hold out what those weights have seen.
        if _is_same_data(Path(earlier["data"]["root"]), config.data.root):
            config.data.split_version = min(config.data.split_version, earlier["data"]["split_version"])
    for section, switch in find_paper(config.paper).inherited:
        if earlier.get("model", {}).get(section, {}).get(switch):
            setattr(getattr(config.model, section), switch, True)


def _is_same_data(earlier: Path, root: Path) -> bool:
    """Whether `root` is the folder `earlier`, or is named like it when that one has gone."""
    return earlier == root or (earlier.name == root.name and not earlier.exists())
