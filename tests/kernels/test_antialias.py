import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.cameras import centred_intrinsics, look_at, rotation, transform_points
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.kernels.raster.reference import supersampled
from oneview.meshes import cubify
from oneview.meshes.batch import Mesh, merge
from oneview.meshes.subdivide import icosphere

SIZE = 48, 56
CAMERA = centred_intrinsics(70, SIZE).double()


def ball(level, centre, radii=(1, 0.8, 0.9)):
    vertices, faces = icosphere(level)
    return Mesh((vertices * torch.tensor(radii) @ rotation("z", 25).T + torch.tensor(centre)).double(), faces)


def sheet(degrees):
    """A tilted triangle that is larger than the image."""
    corners = torch.tensor([[-3.0, -2, 0], [3, -2, 0], [0, 5, 0]]) @ (rotation("z", 20) @ rotation("y", degrees)).T
    return Mesh((corners + torch.tensor([0.1, 0, 4])).double(), torch.tensor([[0, 1, 2]]))


# The first mesh of each is the one that moves.
SCENES = {
    "coarse silhouette": lambda: [ball(0, [0.1, 0, 4])],
    "triangles smaller than a pixel": lambda: [ball(6, [0.1, 0, 4])],
    "in front of another": lambda: [ball(2, [0.3, 0.1, 3], (0.5, 0.4, 0.3)), ball(2, [0, 0, 5], (1.7, 1.5, 1))],
    "crossing planes": lambda: [sheet(25), sheet(-20)],
    "dense balls that cross": lambda: [ball(5, [0.4, 0.1, 4]), ball(5, [-0.4, 0, 4.1])],
}


def draw(meshes, camera, size, smooth=False):
    """Give each mesh a channel, which is 1 where it is seen."""
    vertices, faces = merge(meshes)
    hit = rasterize(vertices, faces, camera, size)
    image = hit.interpolate(torch.block_diag(*(torch.ones(len(mesh.vertices), 1) for mesh in meshes)).to(vertices))
    return hit.antialias(image) if smooth else image


@pytest.mark.parametrize("name", SCENES)
def test_coverage_and_gradients_match_a_supersampled_render(name):
    moving, *others = SCENES[name]()
    weights = F.interpolate(torch.rand(1, 1, 3, 3).double(), SIZE, mode="bicubic")[0, 0]
    middle = moving.vertices.mean(0)

    def meshes(change):  # a shift, and a change of scale
        return [Mesh(moving.vertices + change[:3] + change[3] * (moving.vertices - middle), moving.faces), *others]

    def exact(change):
        return supersampled(lambda camera, size: draw(meshes(change), camera, size), CAMERA, SIZE, 16)

    still = torch.zeros(4, dtype=torch.float64, requires_grad=True)
    image = draw(meshes(still), CAMERA, SIZE, smooth=True)
    with torch.no_grad():
        aliased_error = (draw(meshes(still), CAMERA, SIZE) - exact(still)).abs().sum()
        assert (image - exact(still)).abs().sum() < 0.3 * aliased_error
        steps = 0.02 * torch.eye(4).double()
        expected = torch.stack([(weights * (exact(step) - exact(-step))[0, ..., 0]).sum() / 0.04 for step in steps])

    (gradient,) = torch.autograd.grad((weights * image[0, ..., 0]).sum(), still)
    assert (gradient - expected).norm() < 0.05 * expected.norm()


def test_hand_worked_coverage(device):
    corners = torch.tensor([[0.8, -9, 1], [2.25, -9, 1], [2.25, 9, 1], [0.8, 9, 1]], device=device)
    hit = rasterize(corners, torch.tensor([[0, 1, 2], [0, 2, 3]]), torch.eye(3), (2, 4))
    assert_close(hit.antialias(hit.mask[..., None])[0, ..., 0].cpu(), torch.tensor([[0, 0.7, 0.75, 0]] * 2))


def test_both_backends_agree_on_a_ragged_batch(device, monkeypatch):
    scenes = [
        merge([ball(2, [0.4, 0.1, 4]), ball(1, [-0.4, 0, 4.1])]),
        merge([sheet(25), sheet(-20)]),
        ball(3, [0, 0, 9]),
    ]
    vertices, faces = (list(field) for field in zip(*scenes, strict=True))
    camera, image = centred_intrinsics(14, (9, 11)), torch.rand(3, 9, 11, 2).double()
    found = rasterize([part.to(device) for part in vertices], faces, camera, (9, 11)).antialias(image.to(device))
    monkeypatch.undo()
    expected = torch.cat(
        [rasterize(mesh, None, camera, (9, 11)).antialias(one[None]) for mesh, one in zip(scenes, image, strict=True)]
    )
    assert_close(found.cpu(), expected)
    assert not torch.allclose(expected, image)


def test_a_smooth_surface_is_left_alone_whatever_its_windings():
    vertices, faces = ball(3, [0, 0, 1.5])
    faces[::2] = faces[::2].flip(1)
    hit = rasterize(vertices, faces, CAMERA, SIZE)
    image = torch.rand(1, *SIZE, 3).double()
    assert hit.mask.all() and hit.antialias(image).equal(image)


def test_derivatives_for_the_vertices_intrinsics_and_image():
    vertices, faces = merge([ball(0, [0.4, 0.1, 4]), ball(0, [-0.4, 0, 4.1])])
    inputs = vertices, centred_intrinsics(14, (9, 11)).double(), torch.rand(1, 9, 11, 1).double()
    assert torch.autograd.gradcheck(
        lambda vertices, camera, image: rasterize(vertices, faces, camera, (9, 11)).antialias(image),
        [tensor.requires_grad_() for tensor in inputs],
    )


def test_specks_keep_a_mask_between_0_and_1():
    corners = torch.rand(3000, 1, 3) * torch.tensor([32, 32, 0]) + torch.randn(3000, 3, 3) * torch.tensor([0.4, 0.4, 0])
    hit = rasterize(
        corners.view(-1, 3) + torch.tensor([0, 0, 1]), torch.arange(9000).view(-1, 3), torch.eye(3), (32, 32)
    )
    coverage = hit.antialias(hit.mask[..., None])
    assert 0 <= coverage.min() < coverage.max() <= 1


def test_nothing_to_draw_and_a_wrong_image():
    hit = rasterize(torch.zeros(0, 3), torch.zeros(0, 3).long(), CAMERA, SIZE)
    assert hit.antialias(torch.ones(1, *SIZE, 2)).equal(torch.ones(1, *SIZE, 2))
    with pytest.raises(InputError, match=r"starting \(1, 48, 56\)"):
        hit.antialias(hit.mask)


def test_silhouettes_alone_bring_a_shifted_and_shrunken_cube_back():
    corners, faces = cubify(torch.ones(1, 1, 1, 1, dtype=torch.bool)).unpack()[0]
    poses = look_at(torch.tensor([[5.0, 2, 3], [-3, 3, 5], [1, -4, -5]]))

    def silhouettes(vertices):
        hit = rasterize(transform_points(vertices, poses), faces, CAMERA, SIZE)
        return hit.antialias(hit.mask[..., None])

    wanted = silhouettes(corners)
    vertices = (0.6 * corners + torch.tensor([0.5, -0.3, 0.2])).requires_grad_()
    optimizer = torch.optim.Adam([vertices], 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        F.mse_loss(silhouettes(vertices), wanted).backward()
        optimizer.step()
    drawn = silhouettes(vertices)
    assert drawn.minimum(wanted).sum() / drawn.maximum(wanted).sum() > 0.97


def test_faces_that_lie_flush_do_not_cross():
    vertices, faces = ball(1, [0.1, 0, 4])
    gradients = []
    for drawn in (faces, torch.cat([faces, faces.flip(1)])):
        moving = vertices.float().requires_grad_()
        hit = rasterize(moving, drawn, CAMERA, SIZE)
        gradients += torch.autograd.grad(hit.antialias(hit.mask[..., None]).sum(), moving)
    assert_close(*gradients)
