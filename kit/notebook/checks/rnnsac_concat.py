"""Checkers for lesson 03."""

from collections.abc import Callable, Mapping
from math import isclose
from statistics import fmean
from typing import Any

import torch

from kit.notebook.exercises import require


def check_with_action(answer: Callable[..., Any]) -> None:
    joined = torch.arange(42.0).reshape(2, 3, 7)
    obs, action = joined[..., :5].clone(), joined[..., 5:].clone().requires_grad_()
    inputs = {"obs": obs, "seq_lens": torch.tensor([3, 2])}
    got = answer(inputs, action)
    require(
        inputs.keys() == {"obs", "seq_lens"} and torch.equal(inputs["obs"], joined[..., :5]),
        "The caller's dict has changed, so a second call would find the first action in it.",
    )
    require(isinstance(got, Mapping) and "obs" in got, 'Return a dict with the key "obs".')
    require("seq_lens" in got, 'The input also had the key "seq_lens", and your result lost it.')
    require(
        torch.equal(got["obs"], joined),
        f'Your "obs" has shape {tuple(got["obs"].shape)}. Each step should hold its 5 features '
        "and then its 2 action numbers.",
    )
    require(got["obs"].requires_grad, "No gradient can flow from your result back to the action.")


def check_burn_in_loss(answer: Callable[..., Any]) -> None:
    errors = torch.arange(-4.0, 6.0).reshape(2, 5)
    cases = [
        ([5, 5], 0, "Every step counts here, so this is the plain mean square."),
        ([5, 5], 2, "Is the burn-in left out of both the sum and the count?"),
        ([5, 3], 0, "Is the padding left out of both the sum and the count?"),
        ([4, 1], 2, "One sequence ends within its burn-in, and adds nothing."),
        ([2, 1], 2, "No step counts here. What do you divide by?"),
    ]
    for seq_lens, burn_in, hint in cases:
        rows = zip(errors.tolist(), seq_lens, strict=True)
        squares = [error**2 for row, length in rows for error in row[burn_in:length]]
        got = float(answer(errors.clone(), torch.tensor(seq_lens), burn_in))
        require(
            isclose(got, fmean(squares or [0]), rel_tol=1e-5),
            f"With seq_lens {seq_lens} and a burn-in of {burn_in}, you gave {got:.4g}. {hint}",
        )
