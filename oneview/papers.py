"""The one table of papers."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from oneview.datamodules.base import DataConfig, DataModule
from oneview.datamodules.manifest.datamodule import ManifestDataModule
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.motion.datamodule import MotionConfig, motion_datamodule
from oneview.datamodules.photos.datamodule import PhotosConfig, PhotosDataModule
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.shapenet.datamodule import ShapeNetDataModule
from oneview.lightning_modules.base import PaperModule, Released
from oneview.lightning_modules.meshrcnn import predict as meshrcnn_predict
from oneview.lightning_modules.meshrcnn import released as meshrcnn_released
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.unsup3d import predict as unsup3d_predict
from oneview.lightning_modules.unsup3d import released as unsup3d_released
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.visual_dynamics import predict as dynamics_predict
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics


class Paper(NamedTuple):
    model_config: type
    module: Callable[[Any, Any], PaperModule]  # from the model and data configs
    data_config: type[DataConfig]
    datamodule: Callable[[Any, int], DataModule]  # from the data config and the seed
    predict: Callable[..., list[str]]
    predict_options: Collection[str]  # the fields of `PredictOptions` that it reads
    recognize_released: Callable[[dict[str, Any]], Released | None] = lambda _: None


def _mesh_datamodule(config: MeshDataConfig, seed: int) -> DataModule:
    layouts = {"pix3d": Pix3DDataModule, "manifest": ManifestDataModule, "shapenet": ShapeNetDataModule}
    return layouts[config.layout](config, seed)


PAPERS = {
    "meshrcnn": Paper(
        MeshRCNNConfig,
        MeshRCNN,
        MeshDataConfig,
        _mesh_datamodule,
        meshrcnn_predict.predict,
        meshrcnn_predict.OPTIONS,
        meshrcnn_released.recognize,
    ),
    "unsup3d": Paper(
        Unsup3DConfig,
        Unsup3D,
        PhotosConfig,
        PhotosDataModule,
        unsup3d_predict.predict,
        unsup3d_predict.OPTIONS,
        unsup3d_released.recognize,
    ),
    "dynamics": Paper(
        DynamicsConfig,
        VisualDynamics,
        MotionConfig,
        motion_datamodule,
        dynamics_predict.predict,
        dynamics_predict.OPTIONS,
    ),
}
