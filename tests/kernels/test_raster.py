import pytest
import torch
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.kernels.raster import reference
from oneview.kernels.raster.op import draw_faces
from oneview.meshes.batch import grid_faces

SIZE = (20, 27)
INTRINSICS = torch.tensor([[21.0, 0.7, 9.3], [0, 17, 12.1], [0, 0, 1]])  # skewed, off centre, with oblong pixels


def soup(count, spread, depth=2.0, dtype=torch.float32):
    """Separate triangles, each about `spread` across."""
    centres = (torch.rand(count, 1, 3, dtype=dtype) - 0.5) * 2 + torch.tensor([0, 0, depth])
    return (centres + spread * torch.randn(count, 3, 3, dtype=dtype)).view(-1, 3), torch.arange(3 * count).view(-1, 3)


def assert_matches_reference(hit, mesh, vertices, faces, intrinsics=INTRINSICS, near=1e-3):
    face_index, depth, barycentrics = reference.rasterize(vertices, faces, intrinsics, SIZE, near)
    assert hit.face_index[mesh].cpu().equal(face_index) and (face_index >= 0).any()
    assert_close(hit.depth[mesh].cpu().double(), depth, atol=1e-4, rtol=1e-4)
    assert_close(hit.barycentrics[mesh].cpu().double(), barycentrics, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("count", "spread", "depth", "near"),
    [(300, 0.1, 2, 1e-3), (12, 1, 3, 1e-3), (12, 1, 0.3, 1e-3), (40, 0.3, 1, 0.9)],
    ids=["small", "large", "through the camera", "through the near plane"],
)
def test_matches_ray_casting(device, count, spread, depth, near):
    vertices, faces = soup(count, spread, depth)
    hit = rasterize(vertices[None].to(device), faces, INTRINSICS, SIZE, near=near)
    assert_matches_reference(hit, 0, vertices, faces, near=near)


def test_ragged_batch_with_its_own_cameras(device):
    meshes = [soup(30, 0.2), (torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64)), soup(5, 0.7)]
    intrinsics = torch.stack([INTRINSICS, INTRINSICS, INTRINSICS * torch.tensor([[0.6], [1.2], [1]])])
    vertices = [points.to(device) for points, _ in meshes]
    hit = rasterize(vertices, [faces for _, faces in meshes], intrinsics, SIZE)
    for mesh in (0, 2):
        assert_matches_reference(hit, mesh, *meshes[mesh], intrinsics[mesh])
    assert not hit.mask[1].any()
    assert_close(hit.interpolate(vertices)[..., 2], hit.depth)


def test_interpolated_positions_project_onto_their_pixels(device):
    vertices, faces = soup(20, 0.6, depth=3)
    hit = rasterize(vertices.expand(2, -1, -1).to(device), faces, INTRINSICS, SIZE)
    projected = hit.interpolate(vertices.to(device))[1].cpu() @ INTRINSICS.T
    mask = hit.mask[1].cpu()
    assert_close((projected / projected[..., 2:])[mask][:, [1, 0]], mask.nonzero().float(), atol=1e-3, rtol=0)
    assert (projected[~mask] == 0).all()


@pytest.mark.parametrize("step", [1, 2, 13])
def test_shared_edges_through_pixel_centres_leave_no_cracks(device, step):
    side = 26 // step + 3
    pixels = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1) * step - step
    rays = torch.cat([pixels, torch.ones(side * side, 1)], 1) @ INTRINSICS.inverse().T
    vertices = rays * (1 + torch.rand(side * side, 1))
    assert rasterize(vertices[None].to(device), grid_faces(side, side), INTRINSICS, SIZE).mask.all()


@pytest.mark.parametrize("scale", [0.05, 5])
def test_any_number_of_equal_faces_goes_to_the_first(device, scale):
    vertices = torch.tensor([[-scale, -scale, 1], [scale, -scale, 1], [0, scale, 1], [0, 0, 9]], device=device)
    faces = torch.tensor([[3, 3, 3], *[[0, 1, 2]] * 140])
    assert rasterize(vertices[None], faces, INTRINSICS, (14, 14)).face_index.max() == 1


def test_degenerate_faces_cover_only_their_area_and_have_finite_gradients(device):
    vertices = torch.tensor(
        [[0, -1, 1], [0, 1, 1], [0, 0, 3], [-1, 0, 2], [1, 0, 2], [0, 1e-6, 2], [0.5, 0.5, 1], [0, 0, 0]],
        device=device,
        requires_grad=True,
    )
    edge_on, repeated, point, through_camera, sliver = [0, 1, 2], [3, 3, 4], [6, 6, 6], [7, 0, 6], [3, 4, 5]
    faces = torch.tensor([edge_on, repeated, point, through_camera, sliver])
    hit = rasterize(vertices[None], faces, torch.tensor([[4.0, 0, 4], [0, 4, 4], [0, 0, 1]]), (9, 9))
    expected = torch.full((9, 9), -1)
    expected[4, 2:7] = 4  # the sliver's long edge runs through these centres
    assert hit.face_index[0].cpu().equal(expected)
    (hit.depth.sum() + hit.barycentrics[..., 0].sum()).backward()
    assert vertices.grad.isfinite().all()


def test_backends_agree_bit_for_bit_where_rounding_decides(monkeypatch):
    gpu = pytest.importorskip("oneview.kernels.raster.gpu")
    vertices = torch.randint(-4, 5, (60, 3)) / 3 + torch.tensor([0, 0, 1.0])
    arguments = torch.randint(60, (25, 3)), torch.tensor([[6.0, 0, 8], [0, 6, 8], [0, 0, 1]]), (16, 16)
    expected = rasterize(vertices[None], *arguments)
    monkeypatch.setattr("oneview.kernels.raster.cpu.draw", gpu.draw)
    vertices = vertices.cuda() if torch.cuda.is_available() else vertices
    hit = rasterize(vertices[None], *arguments)
    for name in ("face_index", "depth", "barycentrics"):
        assert getattr(hit, name).cpu().equal(getattr(expected, name)), name


def test_gradients_match_the_reference_under_random_weights(device):
    vertices, faces = soup(15, 0.5, dtype=torch.float64)
    inputs = vertices.requires_grad_(), INTRINSICS.double().requires_grad_()
    hit = rasterize(vertices[None].to(device), faces, inputs[1], SIZE)
    fast, slow = (
        (hit.depth[0].cpu(), hit.barycentrics[0].cpu()),
        reference.rasterize(vertices, faces, inputs[1], SIZE)[1:],
    )
    weights = [torch.randn_like(output) for output in fast]
    found, expected = torch.autograd.grad(fast, inputs, weights), torch.autograd.grad(slow, inputs, weights)
    assert_close((found[0], found[1][:2]), (expected[0], expected[1][:2]))


def test_finite_differences():
    vertices, faces = soup(4, 0.6, dtype=torch.float64)

    def draw(vertices, colors):
        hit = rasterize(vertices[None], faces, INTRINSICS, SIZE)
        return hit.depth, hit.interpolate(colors)

    colors = torch.rand(12, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(draw, (vertices.requires_grad_(), colors), eps=1e-8, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_strided_tensors_of_any_precision_under_autocast(device, dtype):
    vertices, faces = soup(20, 0.3)
    vertices = vertices.to(dtype).T.contiguous().T
    with torch.autocast(device, torch.bfloat16):
        hit = rasterize(vertices[None].to(device), faces.int().T.contiguous().T, INTRINSICS, SIZE)
    assert hit.depth.dtype == torch.float32
    assert_matches_reference(hit, 0, vertices, faces)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vertices": torch.rand(3)}, r"vertices must be \(B, N, C\)"),
        ({"vertices": torch.tensor([[[0, 0, 1], [0, torch.nan, 1], [1, 0, 1]]])}, "vertex 1 of mesh 0"),
        ({"faces": torch.tensor([[1, 2, 3]])}, "index the mesh's 3 vertices from 0, got 1 to 3"),
        ({"faces": torch.tensor([[0, 1, -1]])}, "got -1 to 1"),
        ({"faces": torch.tensor([[0, 1, 2, 0]])}, "must be triangles"),
        ({"faces": [torch.tensor([[0, 1, 2]])] * 2}, "for 1 meshes but faces for 2"),
        ({"intrinsics": torch.eye(4)}, "intrinsics must be"),
        ({"size": 64}, r"size must be \(height, width\)"),
        ({"size": (10**6, 10**6)}, "from 1 to 16384"),
        ({"near": 0}, "near must be positive"),
    ],
)
def test_bad_arguments(changes, message):
    good = {"vertices": torch.rand(1, 3, 3), "faces": torch.tensor([[0, 1, 2]]), "intrinsics": INTRINSICS, "size": SIZE}
    with pytest.raises(InputError, match=message):
        rasterize(**good | changes)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, 1e30, 99, -1])
def test_bad_values_are_named_or_on_request_left_out(device, bad):
    vertices, faces = soup(6, 0.7, depth=3)
    expected = rasterize(vertices[None], faces[:5], INTRINSICS, SIZE).depth
    (faces if isinstance(bad, int) else vertices)[-1, 0] = bad
    with pytest.raises(InputError, match="faces must index" if isinstance(bad, int) else "vertex 17 of mesh 0"):
        rasterize(vertices[None].to(device), faces, INTRINSICS, SIZE)
    assert rasterize(vertices[None].to(device), faces, INTRINSICS, SIZE, check=False).depth.cpu().equal(expected)


def test_a_bad_vertex_that_no_face_uses_is_named_too(device):
    vertices = torch.rand(300, 3) + 1
    vertices[299, 1] = torch.nan
    with pytest.raises(InputError, match="vertex 299 of mesh 0"):
        rasterize(vertices[None].to(device), torch.tensor([[0, 1, 2]]), INTRINSICS, SIZE)


@pytest.mark.parametrize("seed", range(6))
def test_long_triangles_in_a_wide_image_match_ray_casting(seed):
    torch.manual_seed(seed)
    vertices, faces = soup(12, 1, depth=[0.3, 3][seed % 2], dtype=torch.float64)
    vertices[1::6] = vertices[::6] + 0.02  # slivers
    arguments = faces, INTRINSICS * torch.tensor([[11], [2], [1]]), (50, 301)
    assert rasterize(vertices[None], *arguments).face_index[0].equal(reference.rasterize(vertices, *arguments)[0])


def test_opcheck(device):
    vertices, faces = soup(5, 0.5)
    tensors = vertices, faces, torch.tensor([[0, 15, 0, 5]]), INTRINSICS[None].clone()
    tensors = [tensor.to(device).requires_grad_(tensor.is_floating_point()) for tensor in tensors]
    results = torch.library.opcheck(draw_faces, (*tensors, 5, 16, 16, 1e-3, True))
    assert set(results.values()) == {"SUCCESS"}


def test_compiles_as_one_graph():
    vertices, faces = soup(9, 0.5)

    def draw(vertices):
        hit = rasterize(vertices[None], faces, INTRINSICS, SIZE)
        return hit.depth.square().sum() + hit.interpolate(vertices).sum()

    compiled = torch.compile(draw, fullgraph=True, backend="aot_eager")
    assert_close(*(torch.autograd.grad(function(vertices.requires_grad_()), vertices) for function in (draw, compiled)))
