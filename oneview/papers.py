"""The one table of papers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from oneview.datamodules.base import DataConfig, DataModule
from oneview.datamodules.photos.datamodule import PhotosConfig, PhotosDataModule
from oneview.datamodules.pix3d.datamodule import Pix3DConfig, Pix3DDataModule
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.predict import predict as predict_unsup3d


class Paper(NamedTuple):
    model_config: type
    module: Callable[[Any, Any], PaperModule]  # from the model and data configs
    data_config: type[DataConfig]
    datamodule: Callable[[Any, int], DataModule]  # from the data config and the seed
    predict: Callable[..., list[str]] | None = None


PAPERS = {
    "meshrcnn": Paper(MeshRCNNConfig, MeshRCNN, Pix3DConfig, Pix3DDataModule),
    "unsup3d": Paper(Unsup3DConfig, Unsup3D, PhotosConfig, PhotosDataModule, predict_unsup3d),
}
