from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from kit.notebook import Grid, draw_grids, draw_matmul, draw_widths


def texts(picture):
    return [text.get_text() for text in picture.figure.axes[0].texts]


def test_a_grid_shows_the_arrays_own_numbers():
    values = torch.tensor([[[1.5, -0.0]], [[torch.nan, 1234]]], requires_grad=True)
    assert texts(draw_grids(Grid("title", values), alt="cells")) == ["title", "1.5", "0", "1234"]


def test_a_huge_grid_is_refused():
    with pytest.raises(ValueError, match="draw a slice"):
        draw_grids(Grid("image", np.zeros((84, 84))), alt="cells")


@pytest.mark.parametrize(("taken", "verdict"), [(2, "7 ≠ 2"), (7, "7 = 7")])
def test_a_matmul_folds_leading_axes_and_compares_inner_sizes(taken, verdict):
    shown = "\n".join(texts(draw_matmul(np.zeros((3, 5, 7)), np.zeros((11, taken)), alt="product")))
    assert "15 rows" in shown and "11 columns" in shown and verdict in shown


def test_widths_are_added_up_and_judged():
    obs, action = np.zeros((4, 5)), np.zeros((4, 2))
    rows = {"short": {"obs": obs}, "right": {"obs": obs, "action": action}}
    assert {"✗ 5", "✓ 7"} <= set(texts(draw_widths(rows, 7, alt="bars")))


def test_a_picture_is_an_opaque_png_with_escaped_alt_text():
    data, metadata = draw_grids(Grid("t", [1]), alt='a "<b>"')._repr_mimebundle_()
    image = Image.open(BytesIO(b64decode(data["image/png"]))).convert("RGBA")
    assert image.getpixel((0, 0)) == (255, 255, 255, 255)
    assert 'alt="a &quot;&lt;b&gt;&quot;"' in data["text/html"]
    assert metadata["image/png"]["alt"] == 'a "<b>"'
