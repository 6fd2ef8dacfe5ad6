"""The one table of papers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from oneview.datamodules.base import DataConfig, DataModule
from oneview.datamodules.pix3d.datamodule import Pix3DConfig, Pix3DDataModule
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.module import MeshRCNN


class Paper(NamedTuple):
    model_config: type
    module: Callable[[Any, Any], PaperModule]  # from the model and data configs
    data_config: type[DataConfig]
    datamodule: Callable[[Any, int], DataModule]  # from the data config and the seed


PAPERS = {
    "meshrcnn": Paper(MeshRCNNConfig, MeshRCNN, Pix3DConfig, Pix3DDataModule),
}
