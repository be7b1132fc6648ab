"""An env for either `gym` or `gymnasium`, any part of which can be replaced by a faulty one."""

import numpy as np


def make_env(package, obs=None, action=None, old_api=False, **faults):
    """``faults`` are values to return as first, later, last, reward, done or info, or ``use``."""

    def value(name, right):
        return faults.get(name, right)

    class Task(package.Env):
        observation_space = package.spaces.Box(-1, 1, (6,)) if obs is None else obs
        action_space = package.spaces.Discrete(3) if action is None else action

        def reset(self, seed=None, options=None):
            if not old_api:
                super().reset(seed=seed)
            self.steps = 0
            self.observation_space.seed(0)
            first = value("first", value("always", self.observation_space.sample()))
            return first if old_api else (first, {})

        def step(self, action):
            value("use", id)(action)
            self.steps += 1
            ended = self.steps >= 5
            following = value("later", value("always", self.observation_space.sample()))
            following = value("last", following) if ended else following
            ending = (value("done", ended),) if old_api else (value("done", ended), False)
            return (following, value("reward", 1.0), *ending, value("info", {}))

    return Task()


def zeros(*shape):
    return np.zeros(shape, np.float32)
