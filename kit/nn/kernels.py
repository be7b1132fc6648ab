"""Operations that torch's CPU build is slow at, worked out another way with the same result.

torch hands them to Intel's MKL, which on AMD processors takes up to ten times as long as it might.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

NARROW = 4
"""Up to this many outputs, MKL's matrix product is faster when it is transposed."""


def tanh_(x: Tensor) -> Tensor:
    """``torch.tanh_``, through numpy for float32 on the CPU."""
    if not x.is_cpu or x.dtype != torch.float32:
        return x.tanh_()
    return _Tanh.apply(x) if x.requires_grad else _numpy_tanh_(x)


def affine(bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """``torch.baddbmm``: ``[S, 1, outputs] + [S, B, inputs] @ [S, inputs, outputs]``."""
    is_narrow = weight.shape[2] <= NARROW and x.shape[1] * x.shape[2] >= 4096
    if is_narrow and x.is_cpu and not _onednn_is_better():
        return _NarrowAffine.apply(bias, x, weight)
    return torch.baddbmm(bias, x, weight)


@contextmanager
def large_products() -> Iterator[None]:
    """Use oneDNN for the matrix products inside, where it is twice as fast and no less exact.

    torch offers that only by permitting bfloat16, which oneDNN takes up only on processors with
    AMX. Elsewhere it stays in float32. Small products are slower this way.
    """
    if not _onednn_is_better():
        yield
        return
    setting: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, setting.fp32_precision = setting.fp32_precision, "bf16"
    try:
        yield
    finally:
        setting.fp32_precision = before


@cache
def _onednn_is_better() -> bool:
    cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()  # Older releases cannot tell.
    return "AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_bf16") and not cpu.get("amx_bf16")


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
