"""The lessons' small tasks. Importing ``kit`` registers them as ``kit/...-v0``."""

import gymnasium as gym

from kit.envs.references import TASKS, mean_return, reference_returns

__all__ = ["mean_return", "reference_returns"]

for _id, _task in TASKS.items():
    if _id not in gym.registry:
        gym.register(
            _id,
            entry_point="kit.envs.task:TaskEnv",
            vector_entry_point="kit.envs.task_vector:TaskVectorEnv",
            kwargs={"task": _task},
        )
