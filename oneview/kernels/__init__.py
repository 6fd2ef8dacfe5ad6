"""Nearest neighbours, chamfer distance and rasterization: Numba on CPUs, Triton on CUDA.

The ops live in the repository's top-level `kernels/`. That folder has no `__init__.py` of its own, because one
would shadow Hugging Face's `kernels` package for programs started in the repository.
"""

from oneview.kernels.convolution.op import SameConv2d
from oneview.kernels.neighbors.chamfer import chamfer_distance
from oneview.kernels.neighbors.op import Neighbors, nearest_neighbors
from oneview.kernels.neighbors.point_to_mesh import NearestFaces, point_to_mesh
from oneview.kernels.normalization.op import GroupNorm
from oneview.kernels.raster.hit import Hit
from oneview.kernels.raster.op import rasterize
from oneview.kernels.support.interop import use_backend

__all__ = [
    "GroupNorm",
    "Hit",
    "NearestFaces",
    "Neighbors",
    "SameConv2d",
    "chamfer_distance",
    "nearest_neighbors",
    "point_to_mesh",
    "rasterize",
    "use_backend",
]
