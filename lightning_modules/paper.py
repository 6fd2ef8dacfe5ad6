"""What a paper gives to the table in `oneview/papers.py`, or to the `paper` key if it is the user's own."""

from collections.abc import Callable
from typing import Any, NamedTuple

from oneview.datamodules.base import DataConfig, DataModule
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.writer import ResultWriter


class Released(NamedTuple):
    """How to import a checkpoint of a paper's authors."""

    experiment: str  # that it fits, unless the user names another
    settings: list[str]  # that its weights were trained with, whatever the experiment says
    load: Callable[[Any], None]  # into the module


class Paper(NamedTuple):
    model_config: type
    module: Callable[[Any, Any], PaperModule]  # from the model and data configs
    data_config: type[DataConfig]
    datamodule: Callable[[Any, int], DataModule]  # from the data config and the seed
    writer: type[ResultWriter] | None = None  # for `oneview predict`
    recognize_released: Callable[[dict[str, Any]], Released | None] = lambda _: None  # for `oneview import`
    name: str | None = None  # of its section in the presets
    # The `model.<section>.<switch>` keys that trained weights depend on, and so stay on after `run.init_from`.
    inherited: tuple[tuple[str, str], ...] = ()
