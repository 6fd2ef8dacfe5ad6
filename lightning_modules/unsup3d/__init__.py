"""Unsup3D (Wu, Rupprecht and Vedaldi, CVPR 2020): the photo-geometric autoencoder."""

from oneview.datamodules.celeba.datamodule import CelebADataModule
from oneview.datamodules.photos.datamodule import PhotosConfig, PhotosDataModule
from oneview.lightning_modules.paper import Paper
from oneview.lightning_modules.unsup3d.config import Unsup3DConfig
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.released import recognize
from oneview.lightning_modules.unsup3d.writer import SurfaceWriter

__all__ = ["PAPER", "Unsup3D", "Unsup3DConfig"]


def _datamodule(config: PhotosConfig, seed: int) -> PhotosDataModule:
    return CelebADataModule(config, seed) if config.layout == "celeba" else PhotosDataModule(config, seed)


PAPER = Paper(
    Unsup3DConfig,
    Unsup3D,
    PhotosConfig,
    _datamodule,
    SurfaceWriter,
    recognize,
    Unsup3D.PAPER,
    inherited=(("render", "authors_offset"),),
)
