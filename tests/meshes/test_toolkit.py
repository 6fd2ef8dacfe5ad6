"""The public functions on single meshes and on batches."""

import pytest
import torch
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.kernels import point_to_mesh, rasterize
from oneview.meshes import (
    Mesh,
    Meshes,
    edge_loss,
    icosphere,
    laplacian_smoothing,
    normal_consistency,
    read_mesh,
    sample_surface,
    subdivide,
    vertex_normals,
    voxelize,
    write_mesh,
)

# Two triangles at a right angle, along the edge from vertex 0 to vertex 1.
HINGE = Mesh(torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]), torch.tensor([[0, 1, 2], [1, 0, 3]]))


@pytest.mark.parametrize(
    "function",
    [
        edge_loss,
        laplacian_smoothing,
        normal_consistency,
        vertex_normals,
        lambda mesh: subdivide(mesh).vertices,
        lambda mesh: voxelize(mesh, 4),
        lambda mesh: sample_surface(mesh, 5, torch.Generator().manual_seed(0)).points,
        lambda mesh: point_to_mesh(torch.ones(1, 1, 3), mesh).distance,
        lambda mesh: rasterize(mesh, None, torch.eye(3), (2, 2)).depth,
    ],
)
def test_a_mesh_is_taken_as_a_batch_of_one(function):
    assert_close(function(icosphere(1)), function(Meshes.pack([icosphere(1)])))
    with pytest.raises(InputError, match="Mesh"):
        function("chair.obj")


def test_hand_worked_smoothness():
    flat = Mesh(torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, -1, 0]]), torch.tensor([[0, 1, 2], [0, 1, 3]]))
    empty = Mesh(torch.zeros(0, 3), torch.zeros(0, 3).long())
    batch = Meshes.pack([HINGE, empty, flat])
    assert normal_consistency(batch).tolist() == [1, 0, 0]
    hinge = (3**0.5 / 3 + 11**0.5 / 3 + 2 * 1.25**0.5) / 4
    assert_close(laplacian_smoothing(batch), torch.tensor([hinge, 0, (1 / 3 + 1 + 2 * 1.25**0.5) / 4]))
    assert_close(vertex_normals(HINGE), torch.tensor([[0, 0.5**0.5, 0.5**0.5]] * 2 + [[0, 0, 1], [0, 1, 0]]))


def test_paths_may_be_strings(tmp_path):
    write_mesh(str(tmp_path / "hinge.ply"), Meshes.of(HINGE))
    assert_close(read_mesh(str(tmp_path / "hinge.ply")), HINGE)
    with pytest.raises(InputError, match="must end in one of"):
        write_mesh(tmp_path / "hinge.fbx", HINGE)


def test_values_at_corners_blend_as_those_at_vertices_do():
    meshes = [Mesh(vertices + torch.tensor([0, 0, 3]), faces) for vertices, faces in (icosphere(1), HINGE)]
    camera = torch.tensor([[9.0, 0, 4], [0, 9, 4], [0, 0, 1]])
    ragged = rasterize(Meshes.pack(meshes), None, camera, (9, 9))
    expected = ragged.interpolate([mesh.vertices for mesh in meshes])
    assert_close(ragged.interpolate([vertices[faces] for vertices, faces in meshes]), expected)

    vertices, faces = meshes[0]
    twice = rasterize(vertices.expand(2, -1, -1), faces, camera, (9, 9))
    assert_close(twice.interpolate(vertices[faces]), expected[[0, 0]])
    assert_close(twice.interpolate(torch.stack([vertices[faces], -vertices[faces]]))[1], -expected[0])
    with pytest.raises(InputError, match="3 rows for each face"):
        twice.interpolate(vertices[faces][1:])


@pytest.mark.parametrize("loss", [edge_loss, laplacian_smoothing, normal_consistency])
def test_narrow_types_give_the_same_losses(loss):
    vertices, faces = icosphere(3)
    assert_close(loss(Mesh(vertices.half(), faces.int())), loss(Mesh(vertices.half().float(), faces)))


def test_a_face_with_no_area_bends_nothing():
    vertices = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0.5, 0, 0]], requires_grad=True)
    loss = normal_consistency(Mesh(vertices, HINGE.faces))
    assert loss == 0 and not torch.autograd.grad(loss, vertices)[0].any()
