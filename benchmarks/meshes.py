"""The mesh operations and the scoring beside PyTorch3D's."""

from collections.abc import Iterator

import torch
from torch import Tensor

from benchmarks.peers import pytorch3d
from benchmarks.rows import Row, beside
from benchmarks.timing import timed
from benchmarks.workloads import balls
from oneview.lightning_modules.meshrcnn.shape_scores import compare_shapes
from oneview.meshes import GraphConv, Mesh, Meshes, cubify
from oneview.meshes.align import align_and_reduce


def _graph_conv(layer: GraphConv, features: Tensor, meshes: Meshes) -> Tensor:
    mixed = layer(features, meshes.topology.adjacency)
    torch.autograd.grad(mixed, [features, *layer.parameters()], mixed.detach())
    return mixed[0].detach().norm()


def _align(maps: list[Tensor], weight: Tensor, meshes: Meshes) -> Tensor:
    positions = meshes.vertices[:, :2].clone().requires_grad_()
    features = align_and_reduce(maps, weight, positions, meshes.topology.mesh_of_vertex)
    torch.autograd.grad(features, [*maps, weight, positions], features.detach())
    return features[0].detach().norm()


def _score(predicted: list[Mesh], true: list[Mesh]) -> Tensor:
    """Return the product of the mean chamfer distance, normal consistency and F1 at 0.3."""
    scores = compare_shapes(predicted, true, seed=0).mean(0)
    return scores[[0, 1, 3]].prod()


def _as_tuples(meshes: list[Mesh]) -> list[tuple]:
    """Drop our class, which PyTorch3D's environment could not unpickle."""
    return [tuple(mesh) for mesh in meshes]


def rows() -> Iterator[Row]:
    """Time cubify, graph convolution, vertex alignment and scoring, at the sizes of Mesh R-CNN on ShapeNet."""
    torch.manual_seed(0)
    grids = balls(32, 48)
    ours = timed(lambda: len(cubify(grids).topology.faces))
    yield beside("Cubify, 32 x 48³", ours, "PyTorch3D", pytorch3d("cubify", grids))

    meshes = cubify(grids)
    layer = GraphConv(131, 128)
    features = torch.randn(len(meshes.vertices), 131, requires_grad=True)
    theirs = pytorch3d("graph_conv", layer.state_dict(), features, _as_tuples(meshes.unpack()))
    ours = timed(_graph_conv, layer, features, meshes)
    yield beside("Graph convolution forward and backward, 32 meshes", ours, "PyTorch3D", theirs)

    meshes = cubify(grids[:8])
    weight = torch.randn(128, 3840, requires_grad=True)
    resnet_shapes = (256, 35, 35), (512, 18, 18), (1024, 9, 9), (2048, 5, 5)
    maps = [torch.randn(8, *shape, requires_grad=True) for shape in resnet_shapes]
    theirs = pytorch3d("align", maps, weight, _as_tuples(meshes.unpack()))
    # Our models keep their channels last.
    maps = [level.detach().to(memory_format=torch.channels_last).requires_grad_() for level in maps]
    ours = timed(_align, maps, weight, meshes)
    work = "Vertex alignment and its linear layer, forward and backward, 8 meshes"
    yield beside(work, ours, "PyTorch3D", theirs)

    true = meshes.unpack()
    predicted = [Mesh(vertices * torch.tensor([1.1, 1, 0.9]), faces) for vertices, faces in true]
    ours = timed(_score, predicted, true)
    theirs = pytorch3d("scoring", _as_tuples(predicted), _as_tuples(true))
    yield beside("Scoring 8 mesh pairs at 10,000 points", ours, "PyTorch3D", theirs, tolerance=0.03)
