"""Our ops against a real PyTorch3D, which runs as a second process. PYTORCH3D_PYTHON names its interpreter."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from oneview.kernels import chamfer_distance, nearest_neighbors, point_to_mesh, rasterize
from oneview.meshes import (
    GraphConv,
    Mesh,
    Meshes,
    align_vertices,
    cubify,
    edge_loss,
    laplacian_smoothing,
    normal_consistency,
    vertex_normals,
)

pytestmark = pytest.mark.skipif(not os.environ.get("PYTORCH3D_PYTHON"), reason="PYTORCH3D_PYTHON is not set")

RAGGED = {"x_lengths": torch.tensor([60, 1, 33]), "y_lengths": torch.tensor([17, 80, 48])}
WEIGHTED = {"weights": torch.tensor([0.5, 0, 2])}
CHAMFER_OPTIONS = [
    {},
    RAGGED,
    WEIGHTED,
    {"norm": 1},
    {"batch_reduction": "sum", "point_reduction": "sum"} | RAGGED | WEIGHTED,
    {"batch_reduction": None} | RAGGED | WEIGHTED,
]


@pytest.fixture(scope="module")
def given():
    torch.manual_seed(0)
    meshes = [
        (mesh.vertices * 1.3 + 0.05 * torch.randn_like(mesh.vertices), mesh.faces)
        for mesh in cubify(torch.rand(2, 4, 4, 4) > 0.6).unpack()
    ]
    count, size = sum(len(vertices) for vertices, _ in meshes), (24, 36)
    return SimpleNamespace(
        chamfer_options=CHAMFER_OPTIONS,
        x=torch.rand(3, 60, 3),
        y=torch.rand(3, 80, 3),
        x_normals=torch.randn(3, 60, 3),
        y_normals=torch.randn(3, 80, 3),
        upstream=torch.randn(3),
        vertices=torch.rand(45, 3) * 2 + torch.tensor([-1, -1, 1.5]),
        faces=torch.arange(45).view(-1, 3),
        intrinsics=torch.tensor([[30.0, 0, 15.2], [0, 26, 13.7], [0, 0, 1]]),
        size=size,
        pixel_weights=[torch.randn(1, *size), torch.randn(1, *size, 3)],
        grids=torch.rand(3, 4, 5, 6) > 0.6,
        meshes=meshes,
        layer={name: torch.randn_like(value) for name, value in GraphConv(5, 4).state_dict().items()},
        features=torch.randn(count, 5),
        vertex_weights=torch.randn(count, 4),
        maps=torch.randn(2, 6, 5, 7),
    )


@pytest.fixture(scope="module")
def theirs(given, tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("parity"), Path(__file__).with_name("pytorch3d_results.py")
    torch.save(vars(given), folder / "given.pt")
    subprocess.run([os.environ["PYTORCH3D_PYTHON"], program, folder / "given.pt", folder / "results.pt"], check=True)
    return torch.load(folder / "results.pt", weights_only=True)


@pytest.fixture
def meshes(given):
    return Meshes.pack([Mesh(*mesh) for mesh in given.meshes])


@pytest.mark.parametrize("case", range(len(CHAMFER_OPTIONS)))
def test_chamfer(given, theirs, case):
    inputs = [tensor.clone().requires_grad_() for tensor in (given.x, given.y, given.x_normals, given.y_normals)]
    losses = chamfer_distance(*inputs[:2], x_normals=inputs[2], y_normals=inputs[3], **CHAMFER_OPTIONS[case])
    gradients = torch.autograd.grad((sum(losses) * (given.upstream if losses[0].ndim else 1)).sum(), inputs)
    assert_close((losses, gradients), theirs["chamfer"][case])


def test_rasterizer(given, theirs):
    vertices = given.vertices.clone().requires_grad_()
    hit = rasterize(vertices[None], given.faces, given.intrinsics, given.size)
    gradient = torch.autograd.grad([hit.depth, hit.barycentrics], vertices, given.pixel_weights)
    assert hit.mask.float().mean() > 0.3
    assert_close((hit.face_index, hit.depth, hit.barycentrics, gradient), theirs["raster"], atol=1e-3, rtol=1e-3)


def test_cubify_gives_the_same_wound_triangles(given, theirs):
    def canonical(triangles):
        rows = [list(map(tuple, corners)) for corners in (triangles * 60).round().tolist()]
        return sorted(min(row[turn:] + row[:turn] for turn in range(3)) for row in rows)

    # Its "topleft" mode puts the last cell's near corner, not its far one, at 1.
    bounds = (-1, -1, -1), tuple(1 + 2 / (side - 1) for side in (6, 5, 4))
    for (vertices, faces), expected in zip(cubify(given.grids, bounds).unpack(), theirs["cubify"], strict=True):
        assert canonical(vertices[faces]) == canonical(expected)


def test_graph_convolution(given, theirs, meshes):
    layer, features = GraphConv(5, 4), given.features.clone().requires_grad_()
    layer.load_state_dict(given.layer)
    mixed = layer(features, meshes.topology.adjacency)
    assert_close((mixed, torch.autograd.grad(mixed, features, given.vertex_weights)), theirs["graph_conv"])


@pytest.mark.parametrize("padding", ["border", "zeros"])
def test_vertex_alignment(given, theirs, meshes, padding):
    aligned = align_vertices(given.maps, meshes.vertices[:, :2], meshes.topology.mesh_of_vertex, padding)
    assert_close(aligned, theirs["align"][padding])


def test_edge_loss(theirs, meshes):
    assert_close(edge_loss(meshes).mean(), theirs["edge_loss"])


def test_vertex_normals(theirs, meshes):
    assert_close(vertex_normals(meshes), theirs["vertex_normals"])


@pytest.mark.parametrize("loss", [laplacian_smoothing, normal_consistency])
def test_regularisers(theirs, meshes, loss):
    vertices = meshes.vertices.clone().requires_grad_()
    value = loss(meshes.with_vertices(vertices)).mean()
    assert_close((value, torch.autograd.grad(value, vertices)), theirs[f"mesh_{loss.__name__}"])


def test_k_nearest_neighbours(given, theirs):
    clouds = given.x.clone().requires_grad_(), given.y.clone().requires_grad_()
    distance, index = nearest_neighbors(*clouds, k=7)
    assert_close((distance, index, torch.autograd.grad(distance, clouds, distance.detach())), theirs["k_nearest"])


def test_point_to_mesh(given, theirs):
    inputs = (3 * given.y[0] - torch.tensor([1.5, 1.5, -1])).requires_grad_(), given.vertices.clone().requires_grad_()
    distance = point_to_mesh(*inputs, given.faces).distance
    assert_close((distance, torch.autograd.grad(distance.sum(), inputs)), theirs["point_to_mesh"], atol=1e-4, rtol=1e-4)
