"""Chooses the DataModule that the `data.*` settings ask for."""

from oneview.datamodules.motion.datamodule import MotionConfig, MotionDataModule
from oneview.datamodules.synthetic_shapes.datamodule import SyntheticShapesDataModule
from oneview.datamodules.video.datamodule import VideoDataModule


def motion_datamodule(config: MotionConfig, seed: int = 0) -> MotionDataModule:
    return SyntheticShapesDataModule(config, seed) if config.generate else VideoDataModule(config, seed)
