"""One mesh, and a batch of meshes packed end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like
from oneview.kernels.support.interop import is_instance, pack_meshes, unpack_meshes
from oneview.kernels.support.precision import working_dtype


class Mesh(NamedTuple):
    """A triangle mesh."""

    vertices: Tensor  # (V, 3)
    faces: Tensor  # (F, 3)


class Adjacency(NamedTuple):
    """Every edge once in each direction, sorted by source: a symmetric matrix in CSR form."""

    sources: Tensor  # (E,)
    targets: Tensor  # (E,)
    offsets: Tensor  # (V + 1,), where each vertex's edges start


def _adjacency(sources: Tensor, targets: Tensor, vertex_count: int) -> Adjacency:
    offsets = torch.searchsorted(sources, torch.arange(vertex_count + 1, device=sources.device))
    return Adjacency(sources, targets, offsets)


@dataclass(frozen=True)
class Topology:
    """What stays fixed while a batch's vertices move. Whatever is derived from it is computed once."""

    faces: Tensor  # (F, 3), indexing the packed vertices
    vertex_counts: list[int]
    face_counts: list[int]

    @cached_property
    def mesh_of_vertex(self) -> Tensor:
        """The index of each vertex's mesh, (V,)."""
        return self._mesh_indices(self.vertex_counts)

    @cached_property
    def mesh_of_face(self) -> Tensor:
        """The index of each face's mesh, (F,)."""
        return self._mesh_indices(self.face_counts)

    @cached_property
    def adjacency(self) -> Adjacency:
        """The edges of the faces, without those that join a vertex to itself."""
        starts = self.faces.flatten()  # (3 * F,)
        ends = self.faces.roll(1, 1).flatten()  # (3 * F,)
        keys = torch.cat([encode_edges(starts, ends), encode_edges(ends, starts)])  # (6 * F,)
        joins_two_vertices = (starts != ends).repeat(2)
        sources, targets = decode_edges(keys[joins_two_vertices].unique())  # each (E,)
        return _adjacency(sources, targets, sum(self.vertex_counts))

    @cached_property
    def hinges(self) -> Tensor:
        """(4, H), for each two faces that share an edge: that edge's two ends, and each face's third vertex."""
        starts = self.faces.roll(1, 1).flatten()
        ends = self.faces.roll(2, 1).flatten()
        keys, order = encode_edges(starts.minimum(ends), starts.maximum(ends)).sort()
        tips = self.faces.flatten()[order]
        # Each use of an edge is paired with each later use of it.
        uses = torch.arange(len(keys), device=keys.device)
        later_counts = torch.searchsorted(keys, keys, right=True) - uses - 1
        first = uses.repeat_interleave(later_counts)
        steps = torch.arange(len(first), device=keys.device) - (later_counts.cumsum(0) - later_counts)[first]
        return torch.stack([*decode_edges(keys[first]), tips[first], tips[first + 1 + steps]])

    def _mesh_indices(self, counts: list[int]) -> Tensor:
        return torch.repeat_interleave(tensor_like(counts, self.faces), output_size=sum(counts))


@dataclass(frozen=True)
class Meshes:
    """A batch of meshes, whose vertices and faces are packed end to end."""

    vertices: Tensor  # (V, 3)
    topology: Topology

    @staticmethod
    def pack(meshes: Sequence[Mesh]) -> Meshes:
        """Pack one or more meshes into a batch."""
        vertex_counts = [len(mesh.vertices) for mesh in meshes]
        face_counts = [len(mesh.faces) for mesh in meshes]
        first_vertices = accumulate(vertex_counts, initial=0)
        faces = torch.cat([mesh.faces.long() for mesh in meshes])
        shifts = tensor_like(list(first_vertices)[:-1], faces)
        faces += shifts.repeat_interleave(tensor_like(face_counts, faces), output_size=len(faces))[:, None]
        vertices = torch.cat([mesh.vertices for mesh in meshes])
        return Meshes(vertices, Topology(faces, vertex_counts, face_counts))

    @staticmethod
    def joined(batches: Sequence[Meshes]) -> Meshes:
        """Put one or more batches end to end. Their edges are carried over, as finding them again is costly."""
        vertices, faces = merge([Mesh(batch.vertices, batch.topology.faces) for batch in batches])
        vertex_counts = [count for batch in batches for count in batch.topology.vertex_counts]
        face_counts = [count for batch in batches for count in batch.topology.face_counts]
        topology = Topology(faces, vertex_counts, face_counts)
        firsts = accumulate((len(batch.vertices) for batch in batches), initial=0)
        edges = [
            torch.stack(batch.topology.adjacency[:2]) + first for batch, first in zip(batches, firsts, strict=False)
        ]
        sources, targets = torch.cat(edges, 1)
        vars(topology)["adjacency"] = _adjacency(sources, targets, len(vertices))  # where `cached_property` looks
        return Meshes(vertices, topology)

    @staticmethod
    def of(meshes: AnyMeshes) -> Meshes:
        """Convert a mesh, or PyTorch3D's `Meshes`, to this class. A batch of this class is returned as it is."""
        if isinstance(meshes, Meshes):
            return meshes
        if is_instance(meshes, "Meshes"):
            return Meshes.pack([Mesh(*pair) for pair in zip(*unpack_meshes(meshes), strict=True)])
        if not isinstance(getattr(meshes, "faces", None), Tensor):
            raise InputError(f"meshes must be a Mesh, or oneview's or PyTorch3D's Meshes, got {type(meshes).__name__}")
        if meshes.vertices.shape[1:] != (3,) or meshes.faces.shape[1:] != (3,):
            shapes = tuple(meshes.vertices.shape), tuple(meshes.faces.shape)
            raise InputError(f"A Mesh has (V, 3) vertices and (F, 3) faces, got {shapes}. For several, use Meshes.pack")
        return Meshes.pack([Mesh(meshes.vertices, meshes.faces)])

    def to_pytorch3d(self) -> Any:
        """Convert the batch to PyTorch3D's `Meshes`. PyTorch3D must be installed."""
        return pack_meshes(self.unpack())

    def unpack(self) -> list[Mesh]:
        """Split the batch into meshes whose faces count their vertices from 0."""
        vertices_by_mesh = self.vertices.split(self.topology.vertex_counts)
        faces_by_mesh = self.topology.faces.split(self.topology.face_counts)
        first_vertices = accumulate(self.topology.vertex_counts, initial=0)
        return [
            Mesh(vertices, faces - first)
            for vertices, faces, first in zip(vertices_by_mesh, faces_by_mesh, first_vertices, strict=False)
        ]

    def with_vertices(self, vertices: Tensor) -> Meshes:
        """Return a batch with new `vertices` (V, 3), which shares this one's topology."""
        return Meshes(vertices, self.topology)

    def widened(self) -> Meshes:
        """Return the batch in at least float32, as sums over a mesh in half precision lose most of their terms."""
        return self.with_vertices(self.vertices.to(working_dtype(self.vertices)))

    def mean_by_mesh(self, values: Tensor, mesh_of_value: Tensor) -> Tensor:
        """Return the (B,) mean of each mesh's `values` (N,), which is 0 if it has none."""
        zeros = values.new_zeros(len(self))
        counts = zeros.index_add(0, mesh_of_value, torch.ones_like(values))
        return zeros.index_add(0, mesh_of_value, values) / counts.clamp(min=1)

    def __len__(self) -> int:
        return len(self.topology.vertex_counts)


AnyMeshes = Mesh | Meshes | Any  # the last is for PyTorch3D's `Meshes`


def merge(meshes: Sequence[Mesh]) -> Mesh:
    """Join several meshes into one, with their faces in the same order."""
    packed = Meshes.pack(meshes)
    return Mesh(packed.vertices, packed.topology.faces)


def normalized(mesh: Mesh) -> Mesh:
    """Move and scale a mesh so that its bounding box is centred and has a diagonal of 1, as in Pix3D and ShapeNet."""
    low, high = mesh.vertices.aminmax(dim=0)
    centre = (low + high) / 2
    diagonal = (high - low).norm()
    return Mesh((mesh.vertices - centre) / diagonal, mesh.faces)


def area_vectors(vertices: Tensor, faces: Tensor) -> Tensor:
    """Compute the faces' normals, without normalising them.

    Args:
        vertices: (V, 3) positions.
        faces: (F, 3) indices into `vertices`.

    Returns:
        (F, 3) normals, each twice as long as its face's area.
    """
    a, b, c = (vertices.index_select(0, corner) for corner in faces.T)
    return torch.linalg.cross(b - a, c - a)


def grid_faces(height: int, width: int) -> Tensor:
    """Cut each cell of a grid of vertices into two triangles. With y down, they face the camera.

    Args:
        height: The number of rows of vertices.
        width: The number of vertices in a row.

    Returns:
        (2 * (height - 1) * (width - 1), 3) indices of the vertices in row order.
    """
    indices = torch.arange(height * width).view(height, width)
    top_left = indices[:-1, :-1]
    top_right = indices[:-1, 1:]
    bottom_left = indices[1:, :-1]
    bottom_right = indices[1:, 1:]
    upper_triangle = [top_left, bottom_left, top_right]
    lower_triangle = [top_right, bottom_left, bottom_right]
    return torch.stack(upper_triangle + lower_triangle, -1).view(-1, 3)


def encode_edges(sources: Tensor, targets: Tensor) -> Tensor:
    """Pack pairs of vertex indices into int64 keys that sort by source. `unique` is far quicker on keys than pairs."""
    return (sources << 32) | targets


def decode_edges(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sources and the targets that `encode_edges` packed into `keys`."""
    return keys >> 32, keys & 0xFFFFFFFF
