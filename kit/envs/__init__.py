"""The lessons' small tasks and the probe envs. Importing ``kit`` registers them all."""

import gymnasium as gym

from kit.envs.probe_report import PROBE_ID, run_probes
from kit.envs.references import TASKS, mean_return, reference_returns

__all__ = ["mean_return", "reference_returns", "run_probes"]

for _id, _task in TASKS.items():
    if _id not in gym.registry:
        gym.register(
            _id,
            entry_point="kit.envs.task:TaskEnv",
            vector_entry_point="kit.envs.task_vector:TaskVectorEnv",
            kwargs={"task": _task},
        )
if PROBE_ID not in gym.registry:
    gym.register(PROBE_ID, entry_point="kit.envs.probes:ProbeEnv")
