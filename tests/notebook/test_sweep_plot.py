import numpy as np

from kit import Curves
from kit.notebook import draw_sweep


def ending_at(*final):
    return Curves(np.array([10]), np.zeros((4, 1)), np.array(final, float), seeds=(0, 1, 2, 3))


def test_plots_the_interquartile_mean_of_each_runs_finals_in_order():
    runs = {8: ending_at(0, 1, 3, 100), 2: ending_at(5, 6, 8, 9)}
    picture = draw_sweep({"arm": runs}, "delay")

    lines = [line.get_xydata().tolist() for line in picture.figure.axes[0].lines]
    assert [[2, 7], [8, 2]] in lines
    assert "delay is [2, 8]. arm: 7, 2." in picture.alt
