import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.kernels import SameConv2d


@pytest.mark.parametrize(("side", "shape"), [(5, (33, 16, 16)), (9, (3, 48, 64)), (7, (1, 208, 128))])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-12), (torch.float32, 2e-5)])
def test_spectral_convolution_matches_the_direct_one(side, shape, dtype, error):
    layer, maps = SameConv2d(32, 3, side).to(dtype), torch.randn(shape[0], 32, *shape[1:], dtype=dtype).requires_grad_()
    fast, slow = layer(maps), F.conv2d(maps, layer.weight, padding=side // 2)
    assert "Spectral" in fast.grad_fn.name()
    weights = torch.randn_like(slow)
    results = [(out, *torch.autograd.grad(out.mul_(2), (maps, layer.weight), weights)) for out in (fast, slow)]
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, rtol=0, atol=error * expected.abs().max().item())
