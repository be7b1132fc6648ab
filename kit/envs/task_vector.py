"""Many copies of a task in one set of arrays. Needs Gymnasium 1.1 or later."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from kit.envs.task import TaskEnv


def copy_generators(seed: int | Sequence[int] | None, copies: int) -> list[np.random.Generator]:
    """One generator per copy, seeded as ``SyncVectorEnv`` seeds its envs."""
    if seed is None:
        return [np.random.default_rng() for _ in range(copies)]
    seeds = range(seed, seed + copies) if isinstance(seed, int) else seed
    if len(seeds) != copies:
        raise ValueError(f"Got {len(seeds)} seeds for {copies} envs; give one each, or one int.")
    return [np.random.default_rng(one) for one in seeds]


class TaskVectorEnv(gym.vector.VectorEnv):
    """Plays exactly the episodes of a ``SyncVectorEnv`` over `TaskEnv`, without its loop."""

    metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}

    def __init__(
        self, task: str, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
    ) -> None:
        self.task = TaskEnv(task, **options).task
        self.num_envs = num_envs
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._length = min(self.task.length, max_episode_steps or self.task.length)
        self._generators: list[np.random.Generator] = []

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None or not self._generators:
            self._generators = copy_generators(seed, self.num_envs)
        self._state = np.stack([self.task.start(random) for random in self._generators])
        self._time = np.zeros(self.num_envs, int)
        self._ended = np.zeros(self.num_envs, bool)
        return self.task.observe(self._state, self._time), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        reward, terminated = self.task.advance(self._state, self._time, np.asarray(actions))
        self._time += 1
        for index in np.flatnonzero(self._ended):
            self._state[index] = self.task.start(self._generators[index])
        self._time[self._ended] = 0
        reward = np.where(self._ended, 0.0, reward)
        terminated = terminated & ~self._ended
        truncated = (self._time >= self._length) & ~terminated
        self._ended = terminated | truncated
        return self.task.observe(self._state, self._time), reward, terminated, truncated, {}
