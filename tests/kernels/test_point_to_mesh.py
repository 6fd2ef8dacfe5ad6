import pytest
import torch
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.kernels import point_to_mesh
from oneview.kernels.neighbors import reference
from oneview.meshes import Mesh, Meshes
from oneview.meshes.subdivide import icosphere

TRIANGLE = Mesh(torch.tensor([[0.0, 0, 0], [4, 0, 0], [0, 4, 0]]), torch.tensor([[0, 1, 2]]))


def soup(count, scale=(1, 1, 1), size=0.2):
    corners = (torch.rand(count, 1, 3) + size * torch.randn(count, 3, 3)) * torch.tensor(scale)
    return Mesh(corners.flatten(0, 1), torch.arange(3 * count).view(-1, 3))


MESHES = {
    "sphere": lambda: icosphere(1),
    "soup": lambda: soup(70),
    "slivers": lambda: soup(40, scale=(1, 1e-5, 1e-5)),
    "points and lines": lambda: Mesh(torch.rand(4, 3), torch.randint(4, (40, 3))),
    "one centre": lambda: Mesh(
        TRIANGLE.vertices.sub(4 / 3).repeat(80, 1) * torch.arange(80).repeat_interleave(3)[:, None],
        torch.arange(240).view(-1, 3),
    ),
}


def check_against_brute_force(points, mesh, found, tolerance):
    distances = reference.face_distances(points, *mesh)
    distance, face_index, barycentrics = (field.cpu() for field in found)
    assert_close(distance.double(), distances.amin(1), rtol=tolerance, atol=tolerance)
    places = (barycentrics[..., None] * mesh.vertices[mesh.faces[face_index]]).sum(1)
    assert_close((places - points).square().sum(1), distance, rtol=10 * tolerance, atol=10 * tolerance)
    assert barycentrics.min() >= -tolerance


def test_hand_worked_places(device):
    points = torch.tensor([[1.0, 1, 2], [2, -3, 0], [3, 3, 1], [-1, -2, 2], [7, 0, 4]])
    distance, face_index, barycentrics = point_to_mesh(points.to(device), TRIANGLE.vertices.to(device), TRIANGLE.faces)
    assert distance.tolist() == [4, 9, 3, 9, 25] and face_index.tolist() == [0] * 5
    assert barycentrics.tolist() == [[0.5, 0.25, 0.25], [0.5, 0.5, 0], [0, 0.5, 0.5], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("kind", MESHES)
def test_awkward_meshes_match_brute_force(device, kind):
    mesh, points = MESHES[kind](), torch.randn(40, 3)
    check_against_brute_force(
        points, mesh, point_to_mesh(points.to(device), mesh.vertices.to(device), mesh.faces), 1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_deep_trees_match_brute_force(seed):
    torch.manual_seed(seed)
    vertices, faces = icosphere(4) if seed == 0 else soup(4500, size=0.1**seed)
    mesh, points = Mesh(vertices.double(), faces), torch.randn(150, 3).double()
    check_against_brute_force(points, mesh, point_to_mesh(points, mesh), 1e-12)


def test_a_ragged_batch_with_an_empty_mesh(device):
    meshes = [soup(33), Mesh(torch.zeros(0, 3), torch.zeros(0, 3).long()), TRIANGLE]
    points = torch.rand(3, 9, 3)
    points[2, 4:] = torch.nan
    batch = Meshes.pack([Mesh(*(field.to(device) for field in mesh)) for mesh in meshes])
    found = point_to_mesh(points.to(device), batch, lengths=torch.tensor([9, 9, 4]))
    for row, count in enumerate([9, 0, 4]):
        assert (found.face_index[row, count:] == -1).all() and (found.distance[row, count:] == 0).all()
        if count:
            check_against_brute_force(points[row, :count], meshes[row], [field[row, :count] for field in found], 1e-5)


def test_gradients_by_finite_differences():
    vertices, faces = soup(5)
    points = torch.rand(30, 3).double()
    corners_in_use = (point_to_mesh(points, vertices, faces).barycentrics > 1e-9).sum(1)
    assert set(corners_in_use.tolist()) == {1, 2, 3}

    def measure(points, vertices):
        found = point_to_mesh(points, vertices, faces)
        return found.distance, found.barycentrics

    assert torch.autograd.gradcheck(measure, (points.requires_grad_(), vertices.double().requires_grad_()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.rand(2, 5, 3), TRIANGLE), r"points must be \(1, N, 3\)"),
        ((torch.rand(5, 3) * torch.nan, TRIANGLE), "point 0 of item 0 .* must be finite"),
        ((torch.rand(5, 3), TRIANGLE.vertices * 1e30, TRIANGLE.faces), "face 0 of item 0"),
        ((torch.rand(5, 3), TRIANGLE.vertices, TRIANGLE.faces + 1), "3 vertices from 0, got 1 to 3"),
        ((torch.rand(5, 3), TRIANGLE.vertices), "give vertices and faces"),
        ((torch.rand(1, 5, 3), TRIANGLE, None, torch.tensor([6])), "between 0 and 5"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        point_to_mesh(*arguments)


def test_gradients_do_not_change_the_distance_far_from_the_origin():
    vertices, faces = icosphere(1)
    points = torch.randn(50, 3) + 1e4
    plain = point_to_mesh(points, vertices + 1e4, faces).distance
    assert_close(point_to_mesh(points.requires_grad_(), vertices + 1e4, faces).distance, plain)
