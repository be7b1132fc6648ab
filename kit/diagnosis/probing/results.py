"""Take apart what ``reset`` and ``step`` return, in either convention, and check each part."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kit.diagnosis.findings import Finding, Severity
from kit.diagnosis.probing.interface import Interface, multi_agent_finding, vector_finding
from kit.diagnosis.probing.observations import check_observation, is_tensor
from kit.diagnosis.probing.wording import describe

STEP_VALUES = "5: obs, reward, terminated, truncated, info"


@dataclass
class Result:
    """One call's outcome, with whatever could be made of a faulty reward or flag."""

    observation: Any
    info: Any
    faults: list[Finding]
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    readable: bool = True


def read_reset(returned: Any, interface: Interface) -> Result:
    if _is_pair(returned, interface.observation_space):
        observation, info = returned
        faults = [*_check_observation(observation, interface), *_check_info(info)]
        return Result(observation, info, faults)
    finding = Finding(
        "old-gym-api",
        "error",
        "reset",
        f"returns {describe(returned)}",
        expected="a pair (obs, info)",
        why="Callers unpack `obs, info = env.reset()`, which fails, or splits the observation.",
        fix="End `reset` with `return obs, {}`.",
    )
    return Result(returned, {}, [finding])


def read_step(returned: Any, interface: Interface) -> Result:
    if not isinstance(returned, (tuple, list)) or len(returned) not in (4, 5):
        fix = "End every branch of `step` with `return obs, reward, terminated, truncated, info`."
        found = f"returns {describe(returned)}"
        finding = Finding("old-gym-api", "error", "step", found, STEP_VALUES, fix)
        return Result(None, {}, [finding], readable=False)
    observation, reward, *flags, info = returned
    if other_kind := _other_kind_of_env(observation, reward, flags[0], interface):
        return Result(None, {}, [other_kind], readable=False)
    faults = [*_check_observation(observation, interface), *_check_reward(reward, interface)]
    if len(flags) == 1:
        faults.append(
            Finding(
                "old-gym-api",
                "error",
                "step",
                "returns 4 values",
                expected=STEP_VALUES,
                why="`done` is now two flags: `terminated` when the task is over, and `truncated` "
                "when time runs out.",
                fix="`return obs, reward, terminated, truncated, info`",
            )
        )
        flags.append(False)
    if len(returned) == 5 or not isinstance(info, (bool, np.bool_)):
        faults += _check_info(info)
    faults += [*_check_flag("terminated", flags[0]), *_check_flag("truncated", flags[1])]
    return Result(observation, info, faults, _total(reward), *map(_is_set, flags))


def _is_pair(returned: Any, space: Any) -> bool:
    """Tell (obs, info) from a bare observation that happens to have two parts."""
    if not isinstance(returned, (tuple, list)) or len(returned) != 2:
        return False
    if space is None:
        return isinstance(returned, tuple)
    return not _has_shape(space, returned) or (
        isinstance(returned[1], dict) and _has_shape(space, returned[0])
    )


def _has_shape(space: Any, value: Any) -> bool:
    faults = check_observation(space, value)
    return not any(fault.code == "obs-shape-mismatch" for fault in faults)


def _check_observation(observation: Any, interface: Interface) -> list[Finding]:
    space = interface.observation_space
    faults = [] if space is None else list(check_observation(space, observation))
    if (
        faults
        and isinstance(observation, tuple)
        and len(observation) == 2
        and isinstance(observation[1], dict)
        and _has_shape(space, observation[0])
        and not _has_shape(space, observation)
    ):
        finding = Finding(
            "old-gym-api",
            "error",
            "observation",
            "is itself a pair (obs, info)",
            expected="the observation alone",
            why="Some code takes the result of `reset` for the observation, as under gym.",
            fix="Unpack it wherever `reset` is called: `obs, info = self.env.reset(seed=seed)`.",
        )
        return [finding]
    return faults


def _check_reward(reward: Any, interface: Interface) -> Iterator[Finding]:
    if not isinstance(reward, (float, int, np.bool_, Real, Decimal)):
        if _agents_in(reward, interface):
            yield multi_agent_finding("step", f"returns a reward for each of {len(reward)} agents")
        severity: Severity = "error"
        if _is_zero_dimensional(reward, "biuf"):
            severity = "note"
        elif is_tensor(reward) and tuple(reward.shape) == ():
            severity = "warning"
        yield Finding(
            "reward-not-scalar",
            severity,
            "reward",
            f"is {describe(reward)}",
            expected="one real number",
            why="Anything else fails in a buffer, or broadcasts in a loss.",
            fix="`reward = float(np.sum(reward))`" if hasattr(reward, "shape") else "",
        )
    if not math.isfinite(total := _total(reward)):
        yield Finding(
            "non-finite",
            "error",
            "reward",
            f"is {total}",
            expected="a finite number",
            why="One such reward turns the value estimates, and then the weights, to NaN.",
            fix="Guard the division or logarithm that makes it, and keep penalties finite.",
        )


def _check_flag(name: str, flag: Any) -> Iterator[Finding]:
    if isinstance(flag, (bool, np.bool_)):
        return
    severity: Severity = "error"
    if _is_zero_dimensional(flag, "b"):
        severity = "note"
    elif isinstance(flag, Real) and flag in (0, 1):
        severity = "warning"
    cast = f"bool(np.any({name}))" if hasattr(flag, "__len__") else f"bool({name})"
    yield Finding(
        "done-not-bool",
        severity,
        name,
        f"is {describe(flag)}",
        expected="True or False",
        why="Libraries negate these flags and use them as masks.",
        fix=f"`{name} = {cast}`",
    )


def _check_info(info: Any) -> Iterator[Finding]:
    if not isinstance(info, dict):
        why = "Wrappers and vector envs read and add keys in it."
        yield Finding("info-not-dict", "error", "info", f"is {describe(info)}", "a dict", why=why)


def _other_kind_of_env(
    observation: Any, reward: Any, done: Any, interface: Interface
) -> Finding | None:
    """Recognise rewards and flags that come one per agent, or one per copy of an env."""
    if isinstance(reward, Mapping) and isinstance(done, Mapping):
        return multi_agent_finding("step", "returns dicts of rewards and flags, one per agent")
    rows = _rows(reward)
    if not rows or rows != _rows(done):
        return None
    if _agents_in(reward, interface):
        return multi_agent_finding("step", f"returns rewards and flags for {rows} agents")
    while isinstance(observation, Mapping) and observation:
        observation = next(iter(observation.values()))
    space = interface.observation_space
    if _rows(observation) == rows and (
        interface.num_envs == rows or not _has_leading_axis(space, rows)
    ):
        return vector_finding("step", f"returns batches of {rows}")
    return None


def _agents_in(reward: Any, interface: Interface) -> bool:
    """Whether the reward has one entry per agent, rather than one per objective."""
    rows = len(reward) if isinstance(reward, Mapping) else _rows(reward)
    if rows < 2 or rows == interface.num_envs:
        return False
    if rows == interface.num_agents:
        return True
    both = (interface.observation_space, interface.action_space)
    if isinstance(reward, Mapping):
        return all(isinstance(space, Mapping) and set(space) == set(reward) for space in both)
    return len(getattr(both[0], "shape", None) or (0, 0)) > 1 and all(
        _has_leading_axis(space, rows) for space in both
    )


def _has_leading_axis(space: Any, length: int) -> bool:
    if isinstance(parts := getattr(space, "spaces", None), tuple):
        return len(parts) == length
    return (getattr(space, "shape", None) or ())[:1] == (length,)


def _rows(value: Any) -> int:
    return len(value) if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) else 0


def _is_zero_dimensional(value: Any, kinds: str) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in kinds


def _total(reward: Any) -> float:
    if isinstance(reward, float):
        return float(reward)
    try:
        if isinstance(reward, Mapping):
            reward = list(reward.values())
        return 0.0 if reward is None else float(np.sum(np.asarray(reward, dtype=float)))
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return 0.0


def _is_set(flag: Any) -> bool:
    if isinstance(flag, Mapping):
        return False
    try:
        return bool(flag if isinstance(flag, (bool, np.bool_)) else np.any(flag))
    except (TypeError, ValueError, RuntimeError):
        return False
