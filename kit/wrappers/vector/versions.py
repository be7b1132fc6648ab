"""One face for the vector APIs of gymnasium 0.29, 1.0 and later."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym

IS_OLD_API = not hasattr(gym.vector, "VectorWrapper")
NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"
FINAL_OBSERVATION_KEYS = ("final_obs", "final_observation")

if TYPE_CHECKING or not IS_OLD_API:
    from gymnasium.vector import VectorEnv, VectorWrapper

    VECTOR_ENVS: tuple[type, ...] = (VectorEnv,)
else:
    from gymnasium.experimental.vector import VectorEnv as ExperimentalVectorEnv

    # In 0.29, gymnasium.make_vec returns the experimental kind.
    VECTOR_ENVS = (gym.vector.VectorEnv, ExperimentalVectorEnv)

    class _SplitCalls:
        """Outer wrappers of 0.29 call these halves, never ``reset`` and ``step`` themselves."""

        def reset_async(self, **kwargs):
            pass

        def reset_wait(self, **kwargs):
            return self.reset(**kwargs)

        def step_async(self, actions):
            self._waiting_actions = actions

        def step_wait(self):
            return self.step(self._waiting_actions)

    class VectorEnv(_SplitCalls, gym.vector.VectorEnv):
        is_vector_env = True
        closed = False
        viewer = None

    class VectorWrapper(_SplitCalls, gym.vector.VectorEnvWrapper):
        is_vector_env = True

        def __init__(self, env):
            self.env = env
            for name in ("observation_space", "action_space"):
                setattr(self, name, getattr(env, name))
                setattr(self, f"single_{name}", getattr(env, f"single_{name}"))
            self.num_envs = env.num_envs
            for name in ("metadata", "spec", "render_mode"):
                setattr(self, name, getattr(env.unwrapped, name, None))

        def __del__(self):
            """Leave the env open: its owner may outlive this wrapper."""


def autoreset_mode(env: Any) -> str:
    """Return `NEXT_STEP`, `SAME_STEP` or `DISABLED`."""
    metadata = getattr(env, "metadata", None) or {}
    mode = metadata.get("autoreset_mode", SAME_STEP if IS_OLD_API else NEXT_STEP)
    # Some 1.x releases write the mode into a dict that all envs of a class share, where the
    # vector env made last overwrites it.
    if metadata is getattr(env.unwrapped, "metadata", None):
        mode = getattr(env.unwrapped, "autoreset_mode", mode)
    name = getattr(mode, "value", mode)
    if name not in (NEXT_STEP, SAME_STEP, DISABLED):
        raise ValueError(
            f"The env's metadata['autoreset_mode'] is {mode!r}; make it a "
            f"gymnasium.vector.AutoresetMode, or {NEXT_STEP!r}, {SAME_STEP!r} or {DISABLED!r}."
        )
    return name


def declare_mode(name: str) -> Any:
    """Return the metadata value for a mode: the enum where gymnasium has it."""
    return getattr(gym.vector, "AutoresetMode", str)(name)


def ignores_reset_mask(env: Any) -> bool:
    """Whether a masked reset restarts every sub-env all the same.

    Among gymnasium's own vector envs, only those with a choice of autoreset mode read the mask.
    """
    inner = env.unwrapped
    return type(inner).reset.__module__.startswith("gymnasium.") and not hasattr(
        inner, "autoreset_mode"
    )
