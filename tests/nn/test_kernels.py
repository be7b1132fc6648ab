"""The faster operations, against torch's own."""

import pytest
import torch

from kit.nn.kernels import NARROW, affine, large_products, tanh_


def value_and_gradients(function, *shapes):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]
    result = function(*inputs)
    upstream = torch.randn(result.shape, generator=generator)
    return result, torch.autograd.grad(result, inputs, upstream)


@pytest.mark.parametrize("outputs", [1, 2, NARROW, NARROW + 1])
def test_affine_equals_baddbmm(outputs, monkeypatch):
    monkeypatch.setattr("kit.nn.kernels._onednn_is_better", lambda: False)
    shapes = (3, 1, outputs), (3, 130, 33), (3, 33, outputs)
    ours, torchs = (value_and_gradients(f, *shapes) for f in (affine, torch.baddbmm))
    torch.testing.assert_close(ours, torchs, atol=1e-4, rtol=1e-4)


def test_large_products_keep_float32s_precision_and_torchs_setting():
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(10, rows, 64, generator=generator) for rows in (256, 64))
    setting = getattr(torch.backends.mkldnn, "matmul", None)
    before = getattr(setting, "fp32_precision", None)
    with large_products():
        product = x @ weight
    assert (product - x.double() @ weight.double()).abs().max() < 1e-4  # bfloat16 is off by 0.1.
    assert getattr(setting, "fp32_precision", None) == before


def test_tanh_equals_torchs_and_works_in_place():
    ours = value_and_gradients(lambda x: tanh_(5 * x), (3, 7, 11))
    torch.testing.assert_close(ours, value_and_gradients(lambda x: (5 * x).tanh(), (3, 7, 11)))
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.tensor([0.0, 30.0, -torch.inf], dtype=dtype)
        assert tanh_(x) is x and x.tolist() == [0, 1, -1]
