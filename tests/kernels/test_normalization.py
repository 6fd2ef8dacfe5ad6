import pytest
import torch
from torch.nn import functional as F

from oneview.kernels import GroupNorm


def random_case(shape, offset=0):
    torch.manual_seed(0)
    layer = GroupNorm(shape[1] // 4, shape[1])
    torch.nn.init.normal_(layer.weight)
    torch.nn.init.normal_(layer.bias)
    maps = (offset + 3 * torch.randn(shape)).bfloat16().contiguous(memory_format=torch.channels_last)
    return layer, maps.requires_grad_()


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("shape", [(3, 8, 16, 16), (2, 12, 5, 7), (1, 64, 4, 4), (2, 8, 1, 1)])
def test_values_and_gradients_match_float64(shape, offset):
    layer, maps = random_case(shape, offset)
    upstream = torch.randn(shape).bfloat16()
    inputs = maps, layer.weight, layer.bias
    exact_inputs = [tensor.detach().double().contiguous().requires_grad_() for tensor in inputs]

    output = layer(maps)
    exact = F.group_norm(exact_inputs[0], layer.num_groups, *exact_inputs[1:])

    assert output.grad_fn.name() == "_GroupNormBackward"
    torch.testing.assert_close(output.double(), exact, rtol=2**-8, atol=1e-4)
    grads = torch.autograd.grad(output, inputs, upstream)
    for grad, exact_grad in zip(grads, torch.autograd.grad(exact, exact_inputs, upstream.double()), strict=True):
        torch.testing.assert_close(grad.double(), exact_grad, rtol=2**-8, atol=1e-4)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_value_spoils_its_own_group_only(bad):
    layer, maps = random_case((2, 8, 4, 4))
    maps.data[1, 5, 2, 2] = bad

    is_nan = layer(maps).isnan()

    assert is_nan[1, 4:].all()
    assert is_nan.sum() == 4 * 16
