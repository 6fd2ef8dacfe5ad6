"""Mesh R-CNN (Gkioxari, Malik and Johnson, ICCV 2019)."""

from oneview.datamodules.base import DataModule
from oneview.datamodules.manifest.datamodule import ManifestDataModule
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.shapenet.datamodule import ShapeNetDataModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.released import recognize
from oneview.lightning_modules.meshrcnn.writer import MeshWriter
from oneview.lightning_modules.paper import Paper

__all__ = ["PAPER", "MeshRCNN", "MeshRCNNConfig"]

_DATAMODULES = {"pix3d": Pix3DDataModule, "manifest": ManifestDataModule, "shapenet": ShapeNetDataModule}


def _datamodule(config: MeshDataConfig, seed: int) -> DataModule:
    return _DATAMODULES[config.layout](config, seed)


PAPER = Paper(
    MeshRCNNConfig,
    MeshRCNN,
    MeshDataConfig,
    _datamodule,
    MeshWriter,
    recognize,
    MeshRCNN.PAPER,
    inherited=(("detector", "detectron2"), ("voxel", "authors_alignment")),
)
