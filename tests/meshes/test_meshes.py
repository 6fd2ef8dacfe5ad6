import pytest
import torch
import trimesh
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.meshes import (
    GraphConv,
    Mesh,
    Meshes,
    align_and_reduce,
    align_vertices,
    cubify,
    edge_loss,
    sample_surface,
    voxelize,
)
from oneview.meshes.batch import merge
from oneview.meshes.subdivide import icosphere, subdivide

EMPTY = Mesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64))
TRIANGLE = Mesh(torch.tensor([[0.0, 0, 0], [3, 0, 0], [0, 4, 0]]), torch.tensor([[0, 1, 2]]))


def test_pack_and_unpack(box_mesh):
    meshes = [TRIANGLE, EMPTY, box_mesh((0, 1), (0, 2), (0, 3))]
    packed = Meshes.pack(meshes)
    assert_close(packed.unpack(), meshes)
    assert packed.topology.mesh_of_vertex.tolist() == [0] * 3 + [2] * 8


def test_cubify_puts_a_cell_where_its_bounds_say():
    grid = torch.zeros(2, 2, 3, 4, dtype=torch.bool)
    grid[1, 1, 2, 0] = True
    empty, cube = cubify(grid, ((10, 0, -1), (14, 6, 0))).unpack()
    assert len(empty.vertices) == len(empty.faces) == 0
    assert (len(cube.vertices), len(cube.faces)) == (8, 12)
    assert torch.stack(cube.vertices.aminmax(dim=0)).tolist() == [[10, 4, -0.5], [11, 6, 0]]


def test_cubified_surfaces_enclose_their_cells_and_face_outwards():
    grids = torch.rand(3, 4, 5, 6) > 0.5
    for grid, mesh in zip(grids, cubify(grids, ((0, 0, 0), (6, 5, 4))).unpack(), strict=True):
        assert trimesh.Trimesh(*mesh, process=False).volume == pytest.approx(int(grid.sum()))
        assert len(mesh.vertices.unique(dim=0)) == len(mesh.vertices) == len(mesh.faces.unique())


def test_cubify_keeps_a_hole():
    ring = torch.ones(1, 1, 3, 3, dtype=torch.bool)
    ring[0, 0, 1, 1] = False
    assert trimesh.Trimesh(*cubify(ring).unpack()[0], process=False).euler_number == 0


def test_samples_are_even_over_the_area():
    small = Mesh(TRIANGLE.vertices / 2 + torch.tensor([0, 0, 1]), TRIANGLE.faces)
    flat = Mesh(torch.full((3, 3), 9.0), TRIANGLE.faces)
    points, normals, _ = sample_surface(Meshes.pack([TRIANGLE, merge([flat, TRIANGLE, small, flat])]), 40_000)
    assert_close(points[0].mean(0), torch.tensor([1, 4 / 3, 0]), atol=0.02, rtol=0)
    assert (points[0, :, 0] > 1.5).float().mean() == pytest.approx(0.25, abs=0.01)
    assert points[1, :, 2].mean() == pytest.approx(0.2, abs=0.01) and points[1].max() <= 4
    assert (normals == torch.tensor([0, 0, 1])).all()


def test_bad_meshes_leave_the_rest_of_the_batch_alone():
    broken, flat = (Mesh(TRIANGLE.vertices * factor, TRIANGLE.faces) for factor in (torch.nan, 0))
    meshes = Meshes.pack([EMPTY, broken, TRIANGLE, flat, EMPTY])
    surface = sample_surface(meshes.with_vertices(meshes.vertices.requires_grad_()), 500)
    assert surface.valid.tolist() == [False, False, True, False, False]
    assert surface.points[2].mean(0).tolist() == pytest.approx([1, 4 / 3, 0], abs=0.15)
    assert not surface.points[~surface.valid].any()
    (surface.points.mean(1).sum() + surface.normals[..., 2].sum()).backward()
    assert_close(meshes.vertices.grad.view(3, 3, 3).sum(1), torch.tensor([[0.0], [1], [0]]).expand(3, 3))


def test_graph_convolution_matches_a_dense_adjacency_matrix():
    faces = torch.randint(11, (15, 3))  # with repeated edges and vertices, and one vertex left alone
    adjacency = torch.zeros(12, 12).index_put((faces, faces.roll(1, 1)), torch.tensor(1.0))
    adjacency = (adjacency + adjacency.T).clamp(max=1).fill_diagonal_(0)
    layer, features = GraphConv(5, 4), torch.randn(12, 5, requires_grad=True)
    torch.nn.init.normal_(layer.neighbor.bias)
    fast = layer(features, Meshes.pack([Mesh(torch.rand(12, 3), faces)]).topology.adjacency)
    slow, weights = layer.own(features) + adjacency @ layer.neighbor(features), torch.randn(12, 4)
    inputs = features, *layer.parameters()
    assert_close((fast, torch.autograd.grad(fast, inputs, weights)), (slow, torch.autograd.grad(slow, inputs, weights)))


def test_edge_loss_counts_each_edge_once():
    twice = Mesh(TRIANGLE.vertices, torch.tensor([[0, 1, 2], [1, 0, 0]]))
    assert edge_loss(Meshes.pack([twice, EMPTY])).tolist() == pytest.approx([(9 + 16 + 25) / 3, 0])


@pytest.mark.parametrize("padding", ["border", "zeros"])
def test_alignment_matches_grid_sample(padding):
    maps, positions = torch.randn(2, 4, 5, 7, requires_grad=True), (torch.rand(2, 50, 2) * 4 - 2).requires_grad_()
    fast = align_vertices(maps, positions.flatten(0, 1), torch.arange(100) // 50, padding)
    slow = F.grid_sample(maps, positions[:, None], padding_mode=padding, align_corners=True)[:, :, 0].mT.flatten(0, 1)
    inputs, weights = (maps, positions), torch.randn(100, 4)
    assert_close((fast, torch.autograd.grad(fast, inputs, weights)), (slow, torch.autograd.grad(slow, inputs, weights)))


@pytest.mark.parametrize("padding", ["border", "zeros"])
def test_reducing_first_matches_sampling_first(padding):
    maps = [torch.randn(2, channels, *size, requires_grad=True) for channels, size in ((3, (5, 7)), (2, (2, 3)))]
    positions, weight = (torch.rand(2, 50, 2) * 3 - 1.5).requires_grad_(), torch.randn(4, 5, requires_grad=True)
    fast = align_and_reduce(maps, weight, positions.flatten(0, 1), torch.arange(100) // 50, padding)
    sampled = [F.grid_sample(level, positions[:, None], padding_mode=padding, align_corners=True) for level in maps]
    slow, upstream = torch.cat(sampled, 1)[:, :, 0].mT.flatten(0, 1) @ weight.T, torch.randn(100, 4)
    results = [(out, torch.autograd.grad(out, (*maps, positions, weight), upstream)) for out in (fast, slow)]
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_voxelize_fills_solids_keeps_thin_parts_and_leaves_gaps(box_mesh):
    block, sheet = box_mesh((1.2, 6.8), (2.2, 11.8), (0.1, 2.4)), box_mesh((0.2, 7.8), (14.1, 14.2), (0.1, 3.9))
    grids = voxelize(Meshes.pack([merge([block, sheet]), EMPTY]), 8, ((0, 0, 0), (8, 16, 4)))
    expected = torch.zeros(2, 8, 8, 8, dtype=torch.bool)
    expected[0, 0:5, 1:6, 1:7] = expected[0, :, 7, :] = True
    assert grids.equal(expected)


def test_voxelize_a_sphere_with_a_missing_face():
    sphere = trimesh.creation.icosphere(4, radius=0.8)
    grid = voxelize(Meshes.pack([Mesh(torch.tensor(sphere.vertices).float(), torch.tensor(sphere.faces[1:]))]), 16)[0]
    radii = torch.cartesian_prod(*[(torch.arange(16) - 7.5) / 8] * 3).norm(dim=1).view(16, 16, 16)
    assert grid[radii < 0.79].all() and not grid[radii > 0.8 + 3**0.5 / 16].any()


def test_subdividing_a_batch_matches_trimesh(box_mesh):
    parts = [box_mesh((0, 1), (0, 2), (0, 3)), Mesh(torch.zeros(0, 3), torch.zeros(0, 3).long()), icosphere(1)]
    packed = Meshes.pack(parts)
    finer, features = subdivide(packed, 2 * packed.vertices)
    assert features.equal(2 * finer.vertices) and finer.topology.vertex_counts == [26, 0, 162]
    for ours, coarse in zip(finer.unpack()[::2], parts[::2], strict=True):
        theirs = trimesh.Trimesh(*coarse, process=False).subdivide()
        assert trimesh.Trimesh(*ours).volume == pytest.approx(theirs.volume, rel=1e-5)
        centres = ours.vertices[ours.faces].mean(1).double(), torch.tensor(theirs.triangles_center)
        assert torch.cdist(*centres).amin(0).max() < 1e-6 and len(ours.faces) == len(theirs.faces)
