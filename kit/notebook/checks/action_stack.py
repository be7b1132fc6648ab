"""Checkers for lesson 06."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, flatten

from kit.notebook.exercises import require


def check_waiting_actions(answer: Callable[..., Any]) -> None:
    cases = [
        ([1, 2, 3, 4, 5], 3, [3, 4, 5], "Which have been carried out, and which comes next?"),
        ([1], 3, [9, 9, 1], "Do the no-ops come before the first action, or after it?"),
        ([], 2, [9, 9], "What does the queue hold straight after a reset?"),
        ([1, 2], 0, [], "With no delay, does anything wait?"),
    ]
    for chosen, delay, waiting, hint in cases:
        given = list(chosen)
        got = answer(given, delay, 9)
        require(given == chosen, "Your function changed the caller's list.")
        require(
            np.array_equal(got, waiting),
            f"For chosen={chosen}, delay={delay} and noop=9, you gave {got!r}. {hint}",
        )


def check_encode_stack(answer: Callable[..., Any]) -> None:
    cases = [
        (Discrete(2), [0, 1, 1], "Give one flat array, with the oldest action's vector first."),
        (Discrete(4), [2, 0], "Each vector has a place for every action, chosen or not."),
        (Discrete(3, start=-1), [-1, 1, 0], "Which action owns a vector's first place here?"),
    ]
    for space, actions, hint in cases:
        got = answer(list(actions), space)
        require(
            np.array_equal(got, np.concatenate([flatten(space, action) for action in actions])),
            f"For the actions {actions} of {space}, you gave {np.asarray(got).tolist()}. {hint}",
        )
