"""Checkers for lesson 02."""

import re
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box

from kit.notebook.exercises import require

_HINTS = (
    "Which axes does a Linear layer fold into rows?",
    "Which axis does a Linear layer work on?",
    "What did VectorEncoder build its layer from?",
    "How many outputs does the layer have?",
)


def check_predict_matmul(answer: Callable[..., Any]) -> None:
    for case in [((1, 72), 64, 16, 512), ((3, 7), 5, 2, 11), ((2, 3, 5), 4, 7, 9)]:
        got = answer(*case)
        require(np.shape(got) == (4,), f"Return four numbers; you returned {got!r}.")
        for letter, yours, real, hint in zip("abcd", got, _torch_says(*case), _HINTS, strict=True):
            require(
                yours == real,
                f"For predict_matmul{case} you gave {letter} = {yours}; torch disagrees. {hint}",
            )


def check_flatten_observations(answer: Callable[..., Any]) -> None:
    for shape in [(1, 72), (3, 5), (7,), (2, 3, 4)]:
        for leading in [(6,), (4, 6), (), (1,)]:
            flat = torch.arange(float(prod(leading + shape))).view(*leading, prod(shape))
            obs = flat.reshape(*leading, *shape).clone()
            got = answer(obs, Box(0, np.inf, shape))
            require(
                np.shape(got) == flat.shape,
                f"For a tensor {tuple(obs.shape)} and a Box of shape {shape}, your result has "
                f"shape {tuple(np.shape(got))}. Which of the axes belong to the observation?",
            )
            require(np.array_equal(got, flat), "The shape is right, but the numbers have moved.")


def _torch_says(shape: tuple[int, ...], steps: int, sequences: int, width: int) -> list[int]:
    try:
        torch.zeros(steps, sequences, *shape) @ torch.zeros(shape[0], width)
    except RuntimeError as error:
        return [int(size) for size in re.findall(r"\d+(?=x)|(?<=x)\d+", str(error))]
    raise ValueError(f"An observation of shape {shape} causes no error.")
