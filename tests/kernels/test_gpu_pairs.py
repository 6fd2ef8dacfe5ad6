"""The Triton kernels for small clouds, which the `device` fixture turns off so that it reaches the trees."""

import pytest
import torch
from torch.testing import assert_close

from oneview.kernels import chamfer_distance
from oneview.kernels.neighbors import reference
from oneview.kernels.neighbors.op import nearest_points

gpu_pairs = pytest.importorskip("oneview.kernels.neighbors.gpu_pairs")
gpu_gradient = pytest.importorskip("oneview.kernels.neighbors.gpu_gradient")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def search(x, y, lengths, manhattan=False):
    results = [
        torch.empty(cloud.shape[:2], dtype=kind, device=DEVICE) for cloud in (x, y) for kind in (x.dtype, torch.long)
    ]
    usable = gpu_pairs.search([x.to(DEVICE), y.to(DEVICE)], torch.tensor(lengths).to(DEVICE), manhattan, results)
    return bool(usable.all()), [result.cpu() for result in results]


@pytest.mark.parametrize(("manhattan", "dtype"), [(False, torch.float32), (True, torch.float64)])
def test_triton_pairs_match_brute_force_with_ties_and_padding(manhattan, dtype):
    x, y = torch.randint(0, 4, (4, 260, 3)).to(dtype), torch.randint(0, 4, (4, 40, 3)).to(dtype)
    lengths = [[260, 15, 32, 7], [40, 16, 17, 0]]
    usable, results = search(x, y, lengths, manhattan)
    assert usable
    for cloud, (n, m) in enumerate(zip(*lengths, strict=True)):
        pair = x[cloud, :n], y[cloud, :m]
        for (queries, targets), (distance, index) in zip((pair, pair[::-1]), (results[:2], results[2:]), strict=True):
            answered = len(queries) if len(targets) else 0
            if answered:
                true_distance, true_index = reference.nearest_neighbors(queries, targets, manhattan)
                assert index[cloud, :answered].equal(true_index)
                assert distance[cloud, :answered].double().equal(true_distance)
            assert (index[cloud, answered:] == -1).all() and (distance[cloud, answered:] == 0).all()


@pytest.mark.parametrize("fault", ["nan", "huge", "too long", "negative"])
def test_triton_pairs_report_a_fault_and_give_nan_for_its_clouds(fault):
    x, y = torch.rand(2, 20, 3), torch.rand(2, 5, 3)
    y[1, 4, 2] = {"nan": torch.nan, "huge": 1e30}.get(fault, 0)
    usable, results = search(x, y, [[20, {"too long": 21, "negative": -1}.get(fault, 20)], [5, 5]])
    assert not usable
    for distance in results[::2]:
        assert distance[0].isfinite().all() and distance[1].isnan().all()


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize("manhattan", [True, False])
def test_the_fused_triton_gradient_matches_pytorchs(manhattan, both_ways):
    x, y = torch.rand(2, 150, 3, requires_grad=True), torch.rand(2, 30, 3, requires_grad=True)
    lengths = torch.tensor([150, 70]), torch.tensor([11, 30])
    x_distance, x_index, y_distance, y_index = nearest_points(x, y, *lengths, manhattan, both_ways, True)
    upstream = torch.randn_like(x_distance), torch.randn_like(y_distance)
    expected = torch.autograd.grad((x_distance, y_distance), (x, y), upstream)
    arguments = ([tensor.detach().to(DEVICE) for tensor in pair] for pair in ((x, y), (x_index, y_index), upstream))
    assert_close([found.cpu() for found in gpu_gradient.differentiate(*arguments, manhattan)], expected)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_both_backends_give_one_chamfer_distance_and_gradient():
    clouds = torch.rand(2, 3, 300, 3, requires_grad=True)
    losses = [chamfer_distance(*clouds.to(device))[0].cpu() for device in ("cpu", DEVICE)]
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, clouds) for loss in losses))
