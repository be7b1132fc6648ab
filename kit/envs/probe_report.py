"""Train the reader's agent on each probe env, and hold its answers against the true ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from kit.envs.probes import PROBES, Probe, observation_of

PROBE_ID = "kit/Probe-v0"

Answer = Callable[[np.ndarray], Any] | None
Trainer = Callable[[Callable[[], gym.Env], float], tuple[Answer, Answer]]


@dataclass(frozen=True)
class ProbeResult:
    """One probe's outcome.

    Attributes:
        status: "passed", "failed", or "skipped" if the agent gave no function to ask.
        got, expected: values or actions, for state A and perhaps B.
        error: what the agent or the env raised, if anything; raise it to see the traceback.
    """

    status: str
    got: tuple[float, ...] = ()
    expected: tuple[float, ...] = ()
    error: Exception | None = None


@dataclass(frozen=True, repr=False)
class ProbeReport:
    """The results by probe. It shows itself as a table, with what to look at first."""

    results: dict[str, ProbeResult]

    @property
    def failed(self) -> list[str]:
        """The names of the probes that failed, the most basic first."""
        return [name for name, result in self.results.items() if result.status == "failed"]

    @property
    def ok(self) -> bool:
        """Whether none failed, and not all were skipped."""
        return not self.failed and any(r.status == "passed" for r in self.results.values())

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{r.status:9}{name:13}{_evidence(name, r)}" for name, r in self.results.items()]
        if self.failed:
            first = self.failed[0]
            advice = PROBES[first].suspect
            if self.results[first].error and not PROBES[first].first_action:
                advice = f"For the traceback: raise report.results[{first!r}].error"
            lines += ["", f"Start with {first!r}. {advice}"]
        return "\n".join(line.rstrip() for line in lines)


def run_probes(
    train: Trainer,
    *,
    gamma: float = 0.5,
    tolerance: float = 0.15,
    continuous: bool = False,
    only: Iterable[str] | None = None,
) -> ProbeReport:
    """Train a new agent on each probe env, to tell which of its parts is broken.

    Args:
        train: ``train(make_env, gamma)`` returns ``value, act``, two functions of one ``[3]``
            observation: its estimated value, and the action taken without exploration. Either
            may be None, which skips the probes that ask it.
        tolerance: how far a value may be from the truth.
        continuous: give the envs Box actions, of which only the sign is judged.
        only: the names of the probes to run; by default all that suit the kind of action.
    """
    if not 0 < tolerance < gamma < 1 - tolerance:
        raise ValueError(
            f"With gamma {gamma} and tolerance {tolerance}, a value of gamma cannot be told from "
            "both 0 and 1. Keep 0 < tolerance < gamma < 1 - tolerance, as the defaults do."
        )
    suitable = [name for name, probe in PROBES.items() if not (continuous and probe.first_action)]
    chosen = set(suitable if only is None else [only] if isinstance(only, str) else only)
    if not chosen or not chosen <= set(suitable):
        raise ValueError(f"only is {only!r}; give one or more of {suitable}.")
    results = {}
    for name in filter(chosen.__contains__, suitable):
        make_env = partial(gym.make, PROBE_ID, probe=name, continuous=continuous)
        try:
            value, act = train(make_env, gamma)
            if PROBES[name].is_about_actions:
                results[name] = _judge_actions(PROBES[name], act, continuous)
            else:
                results[name] = _judge_values(PROBES[name], value, gamma, tolerance)
        except Exception as error:  # One crash should not cost the other probes' results.
            results[name] = ProbeResult("failed", error=error)
    return ProbeReport(results)


def _judge_values(probe: Probe, value: Answer, gamma: float, tolerance: float) -> ProbeResult:
    if value is None:
        return ProbeResult("skipped")
    got = _ask(value, probe)
    expected = tuple(probe.true_value(state, gamma) for state in probe.asked)
    is_right = np.allclose(got, expected, rtol=0, atol=tolerance)
    return ProbeResult("passed" if is_right else "failed", got, expected)


def _judge_actions(probe: Probe, act: Answer, continuous: bool) -> ProbeResult:
    if act is None:
        return ProbeResult("skipped")
    got = _ask(act, probe)
    actions = (-1, 1) if continuous else (probe.first_action, probe.first_action + 1)
    expected = tuple(float(actions[np.argmax(probe.moves[s].rewards)]) for s in probe.asked)
    is_right = np.array_equal(np.sign(got) if continuous else got, expected)
    return ProbeResult("passed" if is_right else "failed", got, expected)


def _ask(answer: Callable[[np.ndarray], Any], probe: Probe) -> tuple[float, ...]:
    replies = [answer(observation_of(state)) for state in probe.asked]
    return tuple(float(reply.item() if hasattr(reply, "item") else reply) for reply in replies)


def _evidence(name: str, result: ProbeResult) -> str:
    if result.error:
        return f"raised {type(result.error).__name__}: {result.error}"
    if not result.got:
        return ""
    what = "actions" if PROBES[name].is_about_actions else "values"
    return f"{what} {_numbers(result.got)}, should be {_numbers(result.expected)}"


def _numbers(values: tuple[float, ...]) -> str:
    return " and ".join(f"{round(value, 2) + 0.0:g}" for value in values)  # No -0.
