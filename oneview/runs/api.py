"""`oneview.load` and `oneview.build`."""

from pathlib import Path

from lightning import seed_everything

from oneview.config import Config, load_config
from oneview.datamodules.base import DataModule
from oneview.lightning_modules.base import PaperModule
from oneview.papers import PAPERS
from oneview.runs.checkpoints import load_run


def load(run: str | Path, *overrides: str) -> PaperModule:
    """A run folder or checkpoint as a model, on the CPU and ready to `predict`."""
    return load_run(run, overrides)[0]


def build(experiment: str | Path, *overrides: str) -> tuple[PaperModule, DataModule]:
    """An experiment's LightningModule and DataModule, for a Trainer of your own. It seeds everything."""
    return assemble(load_config(str(experiment), overrides))


def assemble(config: Config) -> tuple[PaperModule, DataModule]:
    paper = PAPERS[config.paper]
    data = paper.datamodule(config.data, config.seed)  # first, as it may fill in the classes
    seed_everything(config.seed, verbose=False)
    return paper.module(config.model, config.data), data
