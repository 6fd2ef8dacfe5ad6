import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.kernels.convolution.op import same_conv2d

SHAPES = [
    (5, (49, 32, 16, 16)),
    (9, (3, 32, 48, 64)),
    (7, (1, 32, 208, 128)),
    (3, (9, 128, 20, 24)),
    (3, (1, 128, 92, 88)),
]


@pytest.mark.parametrize(("side", "shape"), SHAPES)
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-12), (torch.float32, 2e-5)])
def test_tiled_convolution_matches_the_direct_one(side, shape, dtype, error):
    inputs = [torch.randn(own, dtype=dtype, requires_grad=True) for own in (shape, (3, shape[1], side, side), (3,))]
    assert "Tiled" in same_conv2d(*inputs[:2]).grad_fn.name()
    fast, slow = same_conv2d(*inputs), F.conv2d(*inputs, padding=side // 2)
    weights = torch.randn_like(slow)
    results = [(out, *torch.autograd.grad(out, inputs, weights)) for out in (fast, slow)]
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, rtol=0, atol=error * expected.abs().max().item())
