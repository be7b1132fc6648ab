"""Two operations that torch's CPU build is slow at, worked out another way with the same result.

torch hands both to Intel's MKL, which on AMD processors takes up to ten times as long as it might.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

NARROW = 4
"""Up to this many outputs, a matrix product is faster when it is transposed."""


def tanh_(x: Tensor) -> Tensor:
    """``torch.tanh_``, through numpy for float32 on the CPU."""
    if not x.is_cpu or x.dtype != torch.float32:
        return x.tanh_()
    return _Tanh.apply(x) if x.requires_grad else _numpy_tanh_(x)


def affine(bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """``torch.baddbmm``: ``[S, 1, outputs] + [S, B, inputs] @ [S, inputs, outputs]``."""
    if x.is_cpu and weight.shape[2] <= NARROW and x.shape[1] * x.shape[2] >= 4096:
        return _NarrowAffine.apply(bias, x, weight)
    return torch.baddbmm(bias, x, weight)


def _numpy_tanh_(x: Tensor) -> Tensor:
    array = x.detach().numpy()
    np.tanh(array, out=array)
    return x


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(_numpy_tanh_(x))
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


class _NarrowAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.baddbmm(bias.mT, weight.mT.contiguous(), x.mT).mT.contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), gradient = ctx.saved_tensors, gradient.contiguous()
        for_x = gradient * weight.mT if weight.shape[2] == 1 else gradient @ weight.mT
        return gradient.sum(1, keepdim=True), for_x, (gradient.mT @ x).mT
