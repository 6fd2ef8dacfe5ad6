import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.kernels import chamfer_distance

# From x, the nearest points are 1 and (3, 4) away. From y, they are 1, (3, 4) and 2 away.
X = torch.tensor([[[0.0, 0, 0], [10, 0, 0]]])
Y = torch.tensor([[[1.0, 0, 0], [13, 4, 0], [0, 0, 2]]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 26 / 2 + 30 / 3),
        ({"metric": "euclidean"}, 6 / 2 + 8 / 3),
        ({"metric": "manhattan"}, 8 / 2 + 10 / 3),
        ({"norm": 1}, 8 / 2 + 10 / 3),
        ({"point_reduction": "sum"}, 56),
        ({"point_reduction": "max"}, 25),
        ({"single_directional": True}, 13),
        ({"y_lengths": torch.tensor([1])}, 82 / 2 + 1),
        ({"weights": torch.tensor([3.0])}, 23),
        ({"weights": torch.tensor([3.0]), "batch_reduction": "sum"}, 69),
        ({"weights": torch.tensor([0.0])}, 0),
    ],
)
def test_hand_worked_values(device, options, expected):
    options = {name: value.to(device) if torch.is_tensor(value) else value for name, value in options.items()}
    loss, normal_loss = chamfer_distance(X.to(device), Y.to(device), **options)
    assert loss.item() == pytest.approx(expected) and normal_loss is None


def test_unreduced_terms():
    (forward, backward), _ = chamfer_distance(X, Y, point_reduction=None, batch_reduction=None)
    assert forward.tolist() == [[1, 25]] and backward.tolist() == [[1, 25, 4]]


@pytest.mark.parametrize(("abs_cosine", "expected"), [(True, 1 / 2 + 1 / 3), (False, 3 / 2 + 3 / 3)])
def test_normal_loss(abs_cosine, expected):
    x_normals, y_normals = (
        torch.tensor([[[0.0, 0, 2], [0, 1, 0]]]),
        torch.tensor([[[0.0, 0, -1], [1, 0, 0], [0, 0, 1]]]),
    )
    _, loss = chamfer_distance(X, Y, x_normals=x_normals, y_normals=y_normals, abs_cosine=abs_cosine)
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_normals": Y, "y_normals": Y}, "x_normals must be"),
        ({"weights": torch.tensor([-1.0])}, "zero or positive"),
        ({"norm": 1, "metric": "euclidean"}, "norm must be"),
        ({"metric": "l1"}, "metric must be one of"),
        ({"point_reduction": None}, "needs batch_reduction=None"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        chamfer_distance(X, Y, **options)


def test_compiles_as_one_graph():
    x, y, normals = torch.rand(3, 2, 50, 3)
    options = {
        "x_lengths": torch.tensor([50, 20]),
        "x_normals": normals,
        "y_normals": normals,
        "weights": torch.rand(2),
    }
    results = []
    for function in (chamfer_distance, torch.compile(chamfer_distance, fullgraph=True, backend="aot_eager")):
        loss = sum(function(x.requires_grad_(), y, **options))
        results.append((loss, *torch.autograd.grad(loss, x)))
    assert_close(*results)


@pytest.mark.parametrize("metric", ["squared", "euclidean", "manhattan"])
def test_first_and_second_derivatives_by_finite_differences(metric):
    def loss(x, y):
        return chamfer_distance(x, y, torch.tensor([5, 2]), torch.tensor([4, 6]), metric=metric)[0]

    inputs = [torch.rand(2, count, 3, dtype=torch.float64, requires_grad=True) for count in (5, 6)]
    assert torch.autograd.gradcheck(loss, inputs) and torch.autograd.gradgradcheck(loss, inputs)


def test_points_in_a_plane_and_normals_for_one_cloud():
    loss, normal_loss = chamfer_distance(X[..., :2], Y[:, :2, :2], x_normals=X[..., :2])
    assert loss.item() == pytest.approx(26) and normal_loss is None


@pytest.mark.parametrize("cloud", [X.tolist(), X.numpy()])
def test_what_is_not_a_tensor_is_a_value_error(cloud):
    with pytest.raises(ValueError, match="x must be a tensor"):
        chamfer_distance(cloud, Y)


def test_torch_func_and_forward_mode_agree_with_autograd():
    def loss(x):
        return chamfer_distance(x[None], Y)[0]

    clouds = torch.rand(4, 6, 3, requires_grad=True)
    losses = torch.stack([loss(x) for x in clouds])
    (expected,) = torch.autograd.grad(losses.sum(), clouds)
    assert_close(torch.vmap(torch.func.grad_and_value(loss))(clouds.detach()), (expected, losses))

    tangent = torch.randn(6, 3)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(loss(forward_ad.make_dual(clouds[0].detach(), tangent))).tangent
    assert_close(found, (expected[0] * tangent).sum())
