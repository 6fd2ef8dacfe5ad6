"""Batches of triangle meshes and the operations on them, none of which loops over vertices or faces in Python."""

from oneview.meshes.align import align_and_reduce, align_vertices
from oneview.meshes.batch import Mesh, Meshes
from oneview.meshes.cubify import cubify
from oneview.meshes.graph import GraphConv, edge_loss
from oneview.meshes.sampling import Surface, sample_surface
from oneview.meshes.voxelize import voxelize

__all__ = [
    "GraphConv",
    "Mesh",
    "Meshes",
    "Surface",
    "align_and_reduce",
    "align_vertices",
    "cubify",
    "edge_loss",
    "sample_surface",
    "voxelize",
]
