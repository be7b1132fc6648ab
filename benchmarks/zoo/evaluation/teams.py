"""Several agents, or several copies, where one env is expected."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from benchmarks.zoo.evaluation.labels import faulty, valid
from benchmarks.zoo.evaluation.operations import House

NAMES = ("hunter", "prey")


@valid
class Chase(gym.Env):
    """One controller moves both players, for one reward."""

    def __init__(self):
        self.observation_space = spaces.Dict({name: spaces.Box(0, 9, (2,)) for name in NAMES})
        self.action_space = spaces.Dict({name: spaces.Box(-1, 1, (2,)) for name in NAMES})

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.places = {name: np.float32(self.np_random.uniform(0, 9, 2)) for name in NAMES}
        self.t = 0
        return self.places, {}

    def step(self, action):
        self.places = {name: np.clip(self.places[name] + action[name], 0, 9) for name in NAMES}
        self.t += 1
        gap = float(np.linalg.norm(self.places["hunter"] - self.places["prey"]))
        return self.places, -gap, gap < 0.5, self.t == 60, {}


@faulty("multi-agent-as-single")
class ChaseInRllibStyle(Chase):
    def step(self, action):
        places, reward, caught, late, info = super().step(action)
        rewards = {"hunter": reward, "prey": -reward}
        return places, rewards, {"__all__": caught}, {"__all__": late}, info


@faulty("multi-agent-as-single")
class ChaseWithSpacesByAgent(Chase):
    def __init__(self):
        super().__init__()
        self.agents = list(NAMES)
        self.observation_space = dict(self.observation_space)
        self.action_space = dict(self.action_space)


@faulty("vec-env-api")
def houses_in_a_vector_env():
    return gym.vector.SyncVectorEnv([House] * 4)


@faulty("vec-env-api")
class HousesBatchedByHand(gym.Env):
    """As simulators on a GPU do it: the spaces of one copy, and the results of all."""

    def __init__(self):
        self.houses = [House() for _ in range(8)]
        self.observation_space = self.houses[0].observation_space
        self.action_space = self.houses[0].action_space

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        seeds = self.np_random.integers(2**31, size=8).tolist()
        return np.stack([h.reset(s)[0] for h, s in zip(self.houses, seeds, strict=True)]), {}

    def step(self, action):
        actions = np.broadcast_to(action, (8, 1))
        results = [h.step(a)[:4] for h, a in zip(self.houses, actions, strict=True)]
        return *map(np.array, zip(*results, strict=True)), {}
