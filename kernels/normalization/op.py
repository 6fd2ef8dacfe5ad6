"""`GroupNorm`: PyTorch's layer, with a kernel of its own where PyTorch's is slow."""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from oneview.kernels.normalization import cpu

_PIXELS_PER_ROW = 16


class GroupNorm(nn.GroupNorm):
    """Group norm, which runs through Numba for (B, C, H, W) bfloat16 maps on a CPU that have their channels last.

    PyTorch's own kernel for those costs more than bfloat16 saves in narrow convolutions. Ours has no second
    derivatives. In every other case this is `nn.GroupNorm`.
    """

    def forward(self, maps: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or not self._has_kernel_for(maps):
            return super().forward(maps)
        return _GroupNorm.apply(maps, self.weight.float(), self.bias.float(), self.num_groups, self.eps)

    def _has_kernel_for(self, maps: Tensor) -> bool:
        if not self.affine or not maps.is_cpu or maps.dtype != torch.bfloat16 or maps.numel() == 0:
            return False
        return maps.is_contiguous(memory_format=torch.channels_last) and maps.shape[1] == self.num_channels


class _GroupNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> Tensor:
        output = torch.empty_like(maps)
        ctx.statistics = cpu.normalize(_rows(maps), weight.numpy(), bias.numpy(), groups, eps, _rows(output))
        ctx.groups = groups
        ctx.save_for_backward(maps, weight)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight = ctx.saved_tensors
        upstream = upstream.contiguous(memory_format=torch.channels_last)
        grad_maps = torch.empty_like(maps)
        shares = cpu.gradients(
            _rows(upstream), _rows(maps), weight.numpy(), ctx.statistics, ctx.groups, _rows(grad_maps)
        )
        grad_weight, grad_bias = torch.from_numpy(shares).sum(0).float()
        return grad_maps, grad_weight, grad_bias, None, None


def _rows(maps: Tensor) -> NDArray:
    """View (B, C, H, W) maps whose channels are last as the kernels' (B, rows, lanes) bits."""
    batch, channels, height, width = maps.shape
    lanes = channels * math.gcd(height * width, _PIXELS_PER_ROW)
    return maps.detach().permute(0, 2, 3, 1).view(batch, -1, lanes).view(torch.uint16).numpy()
