"""Visual Dynamics (Xue, Wu, Bouman and Freeman, NIPS 2016): plausible next frames from one image."""

from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.lightning_modules.paper import Paper
from oneview.lightning_modules.visual_dynamics.config import DynamicsConfig
from oneview.lightning_modules.visual_dynamics.data import motion_datamodule
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.lightning_modules.visual_dynamics.writer import FuturesWriter

__all__ = ["PAPER", "DynamicsConfig", "VisualDynamics"]

PAPER = Paper(DynamicsConfig, VisualDynamics, MotionConfig, motion_datamodule, FuturesWriter, name=VisualDynamics.PAPER)
