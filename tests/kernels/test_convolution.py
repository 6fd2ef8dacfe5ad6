import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.kernels import SameConv2d


def used_fourier(output):
    return "Fourier" in output.grad_fn.name()


def assert_matches_direct_sum(layer, maps, error):
    inputs = [tensor for tensor in (maps, layer.weight) if tensor.requires_grad]
    fast = layer(maps)
    slow = F.conv2d(maps, layer.weight, padding=4)
    assert used_fourier(fast)
    weights = torch.randn_like(slow)
    results = [(output, *torch.autograd.grad(output, inputs, weights)) for output in (fast, slow)]
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, rtol=0, atol=error * expected.abs().max().item())


@pytest.mark.parametrize("shape", [(49, 24, 16, 16), (3, 32, 48, 64), (1, 24, 208, 128)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-12), (torch.float32, 2e-5)])
def test_the_fourier_path_matches_the_direct_sum(shape, dtype, error):
    layer = SameConv2d(shape[1], 3, 9).to(dtype)
    assert_matches_direct_sum(layer, torch.randn(shape, dtype=dtype, requires_grad=True), error)


def test_a_frozen_layer_passes_gradients_to_its_input():
    layer = SameConv2d(48, 3, 9).requires_grad_(False)
    assert_matches_direct_sum(layer, torch.randn(4, 48, 32, 32, requires_grad=True), 2e-5)


@pytest.mark.parametrize(
    ("kernel_size", "shape"),
    [(3, (4, 128, 32, 32)), (5, (4, 48, 32, 32)), (9, (4, 48, 32, 40)), (9, (4, 3, 32, 32)), (9, (48, 64, 64))],
)
def test_other_layers_are_left_to_pytorch(kernel_size, shape):
    layer = SameConv2d(shape[-3], 3, kernel_size)
    maps = torch.randn(shape)
    assert layer(maps).equal(F.conv2d(maps, layer.weight, padding=kernel_size // 2))


def test_autocast_is_left_to_pytorch():
    layer = SameConv2d(24, 3, 9)
    maps = torch.randn(4, 24, 32, 32)
    assert used_fourier(layer(maps))
    with torch.autocast("cpu"):
        assert layer(maps).equal(F.conv2d(maps, layer.weight, padding=4))


def test_the_backward_pass_keeps_the_precision_of_the_forward_pass():
    layer = SameConv2d(24, 3, 9)
    loss = layer(torch.randn(4, 24, 32, 32)).relu_().sum()
    (expected,) = torch.autograd.grad(loss, layer.weight, retain_graph=True)
    with torch.autocast("cpu"):
        assert torch.autograd.grad(loss, layer.weight)[0].equal(expected)
