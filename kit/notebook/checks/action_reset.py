"""Checkers for lesson 01."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, flatdim

from kit.notebook.exercises import require


def check_action_width(answer: Callable[..., Any]) -> None:
    several_axes = "How many numbers does one such action hold?"
    cases = [
        (Box(-1, 1, (4,)), "A flat Box is stored as it is."),
        (Box(-1, 1, (1, 4)), several_axes),
        (Box(-1, 1, (3, 5)), several_axes),
        (Box(-1, 1, (2, 3, 4)), several_axes),
        (Discrete(6), "A one-hot vector has a place for every choice."),
        (MultiDiscrete([3, 4, 2]), "Write out one action's one-hot vectors, and count."),
    ]
    for space, hint in cases:
        got = answer(space)
        require(np.array_equal(got, flatdim(space)), f"For {space} you gave {got!r}. {hint}")


def check_restore_actions(answer: Callable[..., Any]) -> None:
    for envs, shape in [(1, (1, 4)), (3, (1, 4)), (4, (2, 3)), (2, (5,)), (5, (2, 3, 4))]:
        actions = np.random.default_rng(0).uniform(-1, 1, (envs, *shape))
        flat = np.array([action.flatten() for action in actions])
        got = answer(flat, Box(-1, 1, shape))
        require(
            np.shape(got) == actions.shape,
            f"For flat actions {flat.shape} and a Box of shape {shape}, your result has shape "
            f"{np.shape(got)}. Each env needs one action of exactly the Box's shape.",
        )
        require(
            np.array_equal(got, actions),
            f"For a Box of shape {shape}, the shape is right but the numbers have moved. "
            "Flattening an env's action should give its row of the input back.",
        )
