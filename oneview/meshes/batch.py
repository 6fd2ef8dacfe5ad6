"""One mesh, and a batch of meshes packed end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from oneview.kernels.support.devices import tensor_like
from oneview.kernels.support.interop import is_instance


class Mesh(NamedTuple):
    vertices: Tensor  # (V, 3)
    faces: Tensor  # (F, 3)


class Adjacency(NamedTuple):
    """Every edge once in each direction, sorted by source: a symmetric matrix in CSR form."""

    sources: Tensor  # (E,)
    targets: Tensor  # (E,)
    offsets: Tensor  # (V + 1,), where each vertex's edges start


@dataclass(frozen=True)
class Topology:
    """What stays fixed while a batch's vertices move. Whatever is derived from it is computed once."""

    faces: Tensor  # (F, 3), indexing the packed vertices
    vertex_counts: list[int]
    face_counts: list[int]

    @cached_property
    def mesh_of_vertex(self) -> Tensor:
        return self._owners(self.vertex_counts)

    @cached_property
    def mesh_of_face(self) -> Tensor:
        return self._owners(self.face_counts)

    @cached_property
    def adjacency(self) -> Adjacency:
        count = sum(self.vertex_counts)
        starts, ends = self.faces.flatten(), self.faces.roll(1, 1).flatten()
        keys = torch.cat([starts << 32 | ends, ends << 32 | starts])[(starts != ends).repeat(2)].unique()
        sources = keys >> 32
        offsets = torch.searchsorted(sources, torch.arange(count + 1, device=keys.device))
        return Adjacency(sources, keys & 0xFFFFFFFF, offsets)

    def _owners(self, counts: list[int]) -> Tensor:
        return torch.repeat_interleave(tensor_like(counts, self.faces), output_size=sum(counts))


@dataclass(frozen=True)
class Meshes:
    vertices: Tensor  # (V, 3)
    topology: Topology

    @staticmethod
    def pack(meshes: Sequence[Mesh]) -> "Meshes":
        counts = [len(mesh.vertices) for mesh in meshes]
        faces = [mesh.faces + start for mesh, start in zip(meshes, accumulate(counts, initial=0), strict=False)]
        topology = Topology(torch.cat(faces), counts, [len(part) for part in faces])
        return Meshes(torch.cat([mesh.vertices for mesh in meshes]), topology)

    @staticmethod
    def of(meshes: "Meshes | Any") -> "Meshes":
        """Ours as they are, or PyTorch3D's as ours."""
        if is_instance(meshes, "Meshes"):
            theirs: Any = meshes
            return Meshes.pack(list(map(Mesh, theirs.verts_list(), theirs.faces_list())))
        return meshes

    def to_pytorch3d(self) -> Any:
        from pytorch3d import structures

        return structures.Meshes(*map(list, zip(*self.unpack(), strict=True)))

    def unpack(self) -> list[Mesh]:
        counts, faces = self.topology.vertex_counts, self.topology.faces.split(self.topology.face_counts)
        parts = zip(self.vertices.split(counts), faces, accumulate(counts, initial=0), strict=False)
        return [Mesh(vertices, own_faces - start) for vertices, own_faces, start in parts]

    def with_vertices(self, vertices: Tensor) -> "Meshes":
        return Meshes(vertices, self.topology)

    def __len__(self) -> int:
        return len(self.topology.vertex_counts)


def merge(meshes: Sequence[Mesh]) -> Mesh:
    """Several meshes as one, with their faces in the same order."""
    packed = Meshes.pack(meshes)
    return Mesh(packed.vertices, packed.topology.faces)


def normalized(mesh: Mesh) -> Mesh:
    """With its box centred and of diagonal 1, as in Pix3D and ShapeNet."""
    low, high = mesh.vertices.aminmax(dim=0)
    return Mesh((mesh.vertices - (low + high) / 2) / (high - low).norm(), mesh.faces)


def area_vectors(vertices: Tensor, faces: Tensor) -> Tensor:
    """(F, 3) normals, each twice as long as its face's area."""
    a, b, c = (vertices.index_select(0, corner) for corner in faces.T)
    return torch.linalg.cross(b - a, c - a)


def grid_faces(height: int, width: int) -> Tensor:
    """Two triangles for each cell of a grid of vertices in row order. With y down, they face the camera."""
    ids = torch.arange(height * width).view(height, width)
    top_left, top_right, bottom_left, bottom_right = ids[:-1, :-1], ids[:-1, 1:], ids[1:, :-1], ids[1:, 1:]
    return torch.stack([top_left, bottom_left, top_right, top_right, bottom_left, bottom_right], -1).view(-1, 3)
