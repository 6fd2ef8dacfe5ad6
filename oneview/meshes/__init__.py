"""Batches of triangle meshes and the operations on them, none of which loops over vertices or faces in Python."""

from oneview.meshes.align import align_and_reduce, align_vertices
from oneview.meshes.batch import Mesh, Meshes
from oneview.meshes.cubify import cubify
from oneview.meshes.export import write_mesh
from oneview.meshes.files import read_mesh, read_textured_mesh
from oneview.meshes.graph import GraphConv, edge_loss
from oneview.meshes.sampling import Surface, sample_surface
from oneview.meshes.smoothness import laplacian_smoothing, normal_consistency, vertex_normals
from oneview.meshes.subdivide import icosphere, subdivide
from oneview.meshes.textures import TexturedMesh, sample_texture
from oneview.meshes.voxelize import voxelize

__all__ = [
    "GraphConv",
    "Mesh",
    "Meshes",
    "Surface",
    "TexturedMesh",
    "align_and_reduce",
    "align_vertices",
    "cubify",
    "edge_loss",
    "icosphere",
    "laplacian_smoothing",
    "normal_consistency",
    "read_mesh",
    "read_textured_mesh",
    "sample_surface",
    "sample_texture",
    "subdivide",
    "vertex_normals",
    "voxelize",
    "write_mesh",
]
