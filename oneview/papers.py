"""The one table of papers."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from oneview.datamodules.base import DataConfig, DataModule
from oneview.datamodules.motion.datamodule import MotionConfig, motion_datamodule
from oneview.datamodules.photos.datamodule import PhotosConfig, PhotosDataModule
from oneview.datamodules.pix3d.datamodule import Pix3DConfig, Pix3DDataModule
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.unsup3d import predict as unsup3d
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.visual_dynamics import predict as dynamics
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics


class Paper(NamedTuple):
    model_config: type
    module: Callable[[Any, Any], PaperModule]  # from the model and data configs
    data_config: type[DataConfig]
    datamodule: Callable[[Any, int], DataModule]  # from the data config and the seed
    predict: Callable[..., list[str]] | None = None
    predict_options: Collection[str] = ()  # the fields of `PredictOptions` that it reads


PAPERS = {
    "meshrcnn": Paper(MeshRCNNConfig, MeshRCNN, Pix3DConfig, Pix3DDataModule),
    "unsup3d": Paper(Unsup3DConfig, Unsup3D, PhotosConfig, PhotosDataModule, unsup3d.predict, unsup3d.OPTIONS),
    "dynamics": Paper(
        DynamicsConfig, VisualDynamics, MotionConfig, motion_datamodule, dynamics.predict, dynamics.OPTIONS
    ),
}
