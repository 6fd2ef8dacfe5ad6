import pytest
import torch
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.kernels import nearest_neighbors
from oneview.kernels.neighbors import reference
from oneview.kernels.neighbors.op import nearest_points

CLOUDS = {
    "uniform": lambda n: torch.rand(n, 3),
    "far from the origin": lambda n: torch.rand(n, 3) + 4096,
    "planar": lambda n: torch.rand(n, 3) * torch.tensor([1, 1, 0]),
    "on a line": lambda n: torch.rand(n, 1).expand(n, 3),
    "lattice with ties": lambda n: torch.randint(0, 5, (n, 3)).float(),
    "one point repeated": lambda n: torch.rand(1, 3).expand(n, 3),
    "cluster and outliers": lambda n: torch.rand(n, 3) * torch.where(torch.arange(n) % 97 == 0, 100, 1e-3)[:, None],
    "tiny": lambda n: torch.rand(n, 3) * 1e-12,
}


@pytest.mark.parametrize("metric", ["squared", "manhattan"])
@pytest.mark.parametrize("kind", CLOUDS)
def test_awkward_clouds_match_brute_force(device, kind, metric):
    x, y = CLOUDS[kind](300), CLOUDS[kind](700)
    distance, index = nearest_neighbors(x[None].to(device), y[None].to(device), metric=metric)
    true_distance, true_index = reference.nearest_neighbors(x, y, metric == "manhattan")
    assert index[0].cpu().equal(true_index)
    assert_close(distance[0].cpu().double(), true_distance, rtol=1e-5, atol=0)


@pytest.mark.parametrize("seed", range(12))
def test_deep_trees_match_brute_force(seed):
    torch.manual_seed(seed)
    first, second = (list(CLOUDS.values())[kind] for kind in torch.randint(len(CLOUDS), (2,)))
    x, y = first(int(torch.randint(1, 2500, ()))).double(), second(int(torch.randint(4097, 6000, ()))).double()
    assert nearest_neighbors(x[None], y[None]).index[0].equal(reference.nearest_neighbors(x, y)[1])


@pytest.mark.parametrize("kind", ["uniform", "cluster and outliers", "one point repeated"])
def test_the_triton_search_skips_most_of_a_deep_tree(kind):
    gpu, device = pytest.importorskip("oneview.kernels.neighbors.gpu"), "cuda" if torch.cuda.is_available() else "cpu"
    y = CLOUDS[kind](34_000).contiguous()  # over one top box
    x = y[(y - y[1]).norm(dim=1).argsort()[:128]] * 1.0001
    results = [torch.empty(1, n, dtype=dtype, device=device) for n in (128, 0) for dtype in (torch.float32, torch.long)]
    scans, lengths = torch.zeros(1, dtype=torch.long, device=device), torch.tensor([[128], [34_000]], device=device)
    assert gpu.search([x[None].to(device), y[None].to(device)], lengths, False, results, scans)
    assert results[1][0].cpu().equal(reference.nearest_neighbors(x, y)[1])
    assert 0 < int(scans) * 32 * 32 < 0.02 * 128 * 34_000


@pytest.mark.parametrize("count", [0, 1, 15, 16, 17, 33, 129, 257])
def test_ragged_batches_ignore_their_padding(device, count):
    x, y = torch.rand(3, 257, 3), torch.rand(3, 257, 3)
    x_lengths, y_lengths = torch.tensor([count, 257, 40]), torch.tensor([100, count, 257])
    for points, lengths in ((x, x_lengths), (y, y_lengths)):
        points[torch.arange(257) >= lengths[:, None]] = torch.nan
    x.requires_grad_()
    distance, index = (t.cpu() for t in nearest_neighbors(x.to(device), y.to(device), x_lengths, y_lengths))
    for cloud, (n, m) in enumerate(zip(x_lengths, y_lengths, strict=True)):
        answered = n if m else 0
        if answered:
            assert index[cloud, :n].equal(reference.nearest_neighbors(x[cloud, :n], y[cloud, :m])[1])
        assert (index[cloud, answered:] == -1).all() and (distance[cloud, answered:] == 0).all()
    assert torch.autograd.grad(distance.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("shapes", [(0, 4, 5), (2, 0, 5), (2, 4, 0)])
def test_empty_inputs(device, shapes):
    batch, n, m = shapes
    distance, index = nearest_neighbors(torch.rand(batch, n, 3).to(device), torch.rand(batch, m, 3).to(device))
    assert distance.cpu().equal(torch.zeros(batch, n)) and index.cpu().equal(torch.full((batch, n), -1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_strided_tensors_of_any_precision_under_autocast(device, dtype):
    x, y = torch.rand(1, 3, 90).to(device, dtype).mT[:, ::2], torch.rand(1, 70, 6).to(device, dtype)[..., ::2]
    with torch.autocast(device, torch.bfloat16):
        distance, index = nearest_neighbors(x, y)
    true_distance, true_index = reference.nearest_neighbors(x[0], y[0])
    assert distance.dtype == torch.promote_types(dtype, torch.float32) and index[0].equal(true_index)
    assert_close(distance[0], true_distance.to(distance.dtype))


@pytest.mark.parametrize("metric", ["squared", "euclidean", "manhattan"])
def test_gradients_match_the_reference_under_random_weights(device, metric):
    x, y = (torch.rand(count, 3, dtype=torch.float64, device=device, requires_grad=True) for count in (40, 50))
    fast = nearest_neighbors(x[None], y[None], metric=metric).distance[0]
    slow = reference.nearest_neighbors(x, y, metric == "manhattan")[0] ** (0.5 if metric == "euclidean" else 1)
    weights = torch.randn_like(fast)
    assert_close(torch.autograd.grad(fast, (x, y), weights), torch.autograd.grad(slow, (x, y), weights))


def test_euclidean_distance_has_a_gradient_at_zero():
    x = torch.rand(1, 5, 3, requires_grad=True)
    nearest_neighbors(x, x.detach(), metric="euclidean").distance.sum().backward()
    assert x.grad.equal(torch.zeros(1, 5, 3))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -1e30])
def test_a_bad_point_is_named(device, value):
    y = torch.rand(2, 9, 3, device=device)
    y[1, 7, 2] = value
    with pytest.raises(InputError, match=r"y\[1, 7\] is .* must be finite"):
        nearest_neighbors(torch.rand_like(y), y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.rand(5, 3), torch.rand(1, 5, 3)), r"x must be \(B, N, 3\) or \(B, N, 2\), got \(5, 3\)"),
        ((torch.rand(2, 5, 3), torch.rand(1, 5, 3)), "share a batch size"),
        ((torch.rand(1, 5, 3), torch.rand(1, 5, 3), torch.tensor([6])), "x_lengths must lie between 0 and 5"),
        ((torch.rand(1, 5, 3), torch.rand(1, 5, 3), None, torch.tensor([2.0])), "y_lengths must be 1 integers"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        nearest_neighbors(*arguments)


def test_faults_are_named_beside_an_empty_cloud():
    empty, bad = torch.zeros(1, 0, 3), torch.full((1, 2, 3), torch.nan)
    for clouds in ((empty, bad), (bad, empty)):
        with pytest.raises(InputError, match="must be finite"):
            nearest_neighbors(*clouds)
    with pytest.raises(InputError, match="x_lengths must lie between 0 and 2"):
        nearest_neighbors(torch.zeros(1, 2, 3), empty, torch.tensor([3]))


@pytest.mark.parametrize("kind", CLOUDS)
def test_k_neighbours_match_brute_force(device, kind):
    x, y = CLOUDS[kind](40), CLOUDS[kind](150)
    manhattan = kind == "planar"
    metric = "manhattan" if manhattan else "squared"
    distance, index = nearest_neighbors(x[None].to(device), y[None].to(device), k=5, metric=metric)
    true_distance, true_index = reference.k_nearest_neighbors(x, y, 5, manhattan)
    assert index[0].cpu().equal(true_index)
    assert_close(distance[0].cpu().double(), true_distance, rtol=1e-5, atol=0)


@pytest.mark.parametrize(("kind", "k"), list(zip(CLOUDS, [1, 16, 128, 7, 33, 40, 17, 2], strict=True)))
def test_k_neighbours_in_deep_trees(kind, k):
    x, y = CLOUDS[kind](600).double(), CLOUDS[kind](5000).double()
    assert nearest_neighbors(x[None], y[None], k=k).index[0].equal(reference.k_nearest_neighbors(x, y, k)[1])


def test_k_neighbours_run_out_in_short_clouds_and_have_gradients(device):
    x, y = (torch.rand(3, count, 3, dtype=torch.float64, requires_grad=True) for count in (6, 9))
    distance, index = nearest_neighbors(
        x.to(device), y.to(device), torch.tensor([6, 4, 6]), torch.tensor([9, 2, 0]), k=3
    )
    expected = torch.zeros(3, 6, 3, dtype=torch.float64)
    expected[0] = reference.k_nearest_neighbors(x[0], y[0], 3)[0]
    expected[1, :4, :2] = reference.k_nearest_neighbors(x[1, :4], y[1, :2], 2)[0]
    assert_close(distance.cpu(), expected)
    assert (index.cpu() == -1).equal(expected == 0)
    weights = torch.randn_like(expected)
    assert_close(torch.autograd.grad(distance.cpu(), (x, y), weights), torch.autograd.grad(expected, (x, y), weights))


def test_k_is_checked_as_are_the_points(device):
    x = torch.rand(1, 5, 3, device=device)
    with pytest.raises(InputError, match="k must be from 1 to 128"):
        nearest_neighbors(x, x, k=0)
    with pytest.raises(InputError, match="must be finite"):
        nearest_neighbors(x, x * torch.nan, k=2)


@pytest.mark.parametrize("metric", ["squared", "euclidean"])
@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("device", ["triton"], indirect=True)
def test_unchecked_a_nan_comes_out_as_nan(device, metric, k, monkeypatch):
    monkeypatch.setattr("oneview.kernels.neighbors.op._raise_for_bad_values", lambda *_: None)  # as on a GPU
    x = torch.rand(1, 5, 3, device=device)
    y = x.clone()
    y[0, 3, 1] = torch.nan
    assert nearest_neighbors(x, y, k=k, metric=metric, check=False).distance.isnan().all()


def test_opcheck(device):
    x, y, lengths = torch.rand(2, 20, 3, requires_grad=True), torch.rand(2, 30, 3), torch.tensor([20, 7])
    results = torch.library.opcheck(
        nearest_points,
        (*(t.detach().to(device).requires_grad_(t.requires_grad) for t in (x, y, lengths, lengths)), False, True, True),
    )
    assert set(results.values()) == {"SUCCESS"}
