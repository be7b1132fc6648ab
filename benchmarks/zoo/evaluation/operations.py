"""A house with a heat pump, a job queue and a recommender."""

import heapq
import itertools
import uuid

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from benchmarks.zoo.evaluation.labels import faulty, valid

HOURS = 24 * 14
WEATHER = 5 + 8 * np.sin(np.arange(24 * 365) * 2 * np.pi / 24)


@valid
class House(gym.Env):
    def __init__(self):
        low, high = np.float32([-30, -30, 0]), np.float32([60, 60, 23])
        self.observation_space = spaces.Box(low, high)
        self.action_space = spaces.Box(-1, 1, (1,), np.float32)

    def observe(self):
        outside = WEATHER[self.start + self.hour]
        return np.array([self.inside, outside, self.hour % 24], np.float32)

    def pick_start(self):
        return 24 * int(self.np_random.integers(300))

    def kilowatts(self, action):
        return 2.5 * (float(action[0]) + 1)

    def score(self, power):
        return -abs(self.inside - 21) - 0.1 * power

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.start, self.hour = self.pick_start(), 0
        self.inside = self.np_random.uniform(17, 23)
        return self.observe(), {}

    def step(self, action):
        power = self.kilowatts(action)
        self.inside += 0.4 * power - 0.07 * (self.inside - WEATHER[self.start + self.hour])
        self.hour += 1
        return self.observe(), self.score(power), False, self.hour >= HOURS, {}


@faulty("obs-out-of-bounds")
class HouseBoundedByComfort(House):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(np.float32([5, -30, 0]), np.float32([32, 60, 23]))


@faulty("obs-dtype-mismatch")
class HouseWithoutDtype(House):
    def observe(self):
        return np.array([self.inside, WEATHER[self.start + self.hour], self.hour % 24])


@faulty("reward-not-scalar")
class HouseChargedPerActionArray(House):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 0.01 * action**2, *rest


@faulty("action-mutated")
class HouseRescalesInPlace(House):
    def kilowatts(self, action):
        action += 1
        action *= 2.5
        return float(action[0])


@faulty("action-ignored")
class HouseClipsBackwards(House):
    def kilowatts(self, action):
        return float(np.clip(2.5 * (action[0] + 1), 5, 0))


@faulty("non-finite")
class HouseRewardsEfficiency(House):
    def score(self, power):
        return super().score(power) + 1e-3 * np.float64(self.inside) / power


@faulty("state-leaks-across-reset")
class HouseKeepsItsIntegrator(House):
    drift = 0.0

    def score(self, power):
        self.drift += self.inside - 21
        return super().score(power) - 1e-3 * abs(self.drift)


@faulty("seed-ignored")
class HouseDrawsBeforeSeeding(House):
    def reset(self, seed=None, options=None):
        inside = self.np_random.uniform(17, 23)
        super().reset(seed=seed)
        self.inside = inside
        return self.observe(), {}


@faulty("step-raises")
class HouseNeedsOptions(House):
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.inside = options.get("inside", self.inside)
        return self.observe(), {}


@faulty("obs-shape-mismatch")
class HouseWithShrinkingForecast(House):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(-30, 60, (9,), np.float32)

    def observe(self):
        fortnight = WEATHER[self.start : self.start + HOURS + 1]
        return np.float32([*super().observe(), *fortnight[self.hour : self.hour + 6]])


@faulty("old-gym-api")
class HouseTakesNoSeed(House):
    def reset(self):
        return super().reset()


@valid
class Cluster(gym.Env):
    """Send each arriving job to one of four servers."""

    def __init__(self):
        self.observation_space = spaces.Dict(
            backlog=spaces.Box(0, np.inf, (4,), np.float32),
            job=spaces.Dict(size=spaces.Box(0, np.inf, (1,), np.float32), kind=spaces.Discrete(3)),
        )
        self.action_space = spaces.Discrete(4)

    def arrive(self):
        self.now += self.np_random.exponential(0.4)
        self.size, self.kind = self.np_random.exponential(), int(self.np_random.integers(3))

    def observe(self):
        backlog = np.maximum(self.free_at - self.now, 0).astype(np.float32)
        return {"backlog": backlog, "job": {"size": np.float32([self.size]), "kind": self.kind}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.jobs, self.free_at = 0.0, 0, np.zeros(4)
        self.arrive()
        return self.observe(), {}

    def step(self, action):
        self.free_at[action] = max(self.free_at[action], self.now) + self.size
        delay = self.free_at[action] - self.now
        self.jobs += 1
        self.arrive()
        return self.observe(), -delay, False, self.jobs == 150, {"delay": delay}


@faulty("obs-shape-mismatch")
class ClusterWithScalarSize(Cluster):
    def observe(self):
        observation = super().observe()
        observation["job"]["size"] = np.array(self.size, np.float32)
        return observation


@faulty("aliased-observation")
class ClusterCopiesShallowly(Cluster):
    def __init__(self):
        super().__init__()
        self.state = {"backlog": None, "job": {}}

    def observe(self):
        fresh = super().observe()
        self.state["backlog"] = fresh["backlog"]
        self.state["job"].update(fresh["job"])
        return self.state.copy()


@faulty("state-leaks-across-reset")
class ClusterKeepsItsEventQueue(Cluster):
    def __init__(self):
        super().__init__()
        self.completions = []

    def step(self, action):
        observation, _, *rest = super().step(action)
        heapq.heappush(self.completions, self.free_at[action])
        finished = 0
        while self.completions and self.completions[0] <= self.now:
            heapq.heappop(self.completions)
            finished += 1
        return observation, float(finished), *rest


@faulty("seed-ignored")
class ClusterFailsOverByUuid(Cluster):
    def step(self, action):
        if self.free_at[action] - self.now > 6:
            action = uuid.uuid4().int % 4
        return super().step(action)


@faulty("info-not-dict")
class ClusterReturnsUpdate(Cluster):
    def step(self, action):
        *rest, truncated, info = super().step(action)
        return *rest, truncated, info.update(jobs=self.jobs) if truncated else info


@faulty("done-not-bool")
class ClusterOverloadPerServer(Cluster):
    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, observation["backlog"] > 20, truncated, info


@faulty("non-finite")
class ClusterAveragesNoServers(Cluster):
    def step(self, action):
        observation, _, *rest = super().step(action)
        backlog = observation["backlog"]
        return observation, -backlog[backlog > 0].mean(), *rest


@valid
class ClusterNumbersItsJobs(Cluster):
    """Job numbers go on across episodes, but reach only the info."""

    numbers = itertools.count()

    def step(self, action):
        *rest, info = super().step(action)
        return *rest, {**info, "job": next(self.numbers), "trace": uuid.uuid4().hex}


@valid
class Recommender(gym.Env):
    def __init__(self):
        self.items = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (8,), np.float32)
        self.action_space = spaces.MultiDiscrete([50] * 3)

    def new_user(self):
        return self.np_random.normal(size=8).astype(np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.taste, self.patience = self.new_user(), 12
        return self.taste.copy(), {}

    def step(self, action):
        appeal = self.items[action] @ self.taste
        clicked = self.np_random.random() < 1 / (1 + np.exp(2 - appeal.max() / 3))
        if clicked:
            self.taste += 0.1 * (self.items[action[appeal.argmax()]] - self.taste)
        self.patience -= 1 if clicked else 2
        return self.taste.copy(), float(clicked), self.patience <= 0, False, {}


@faulty("state-leaks-across-reset")
class RecommenderEditsItsUserTable(Recommender):
    def __init__(self):
        super().__init__()
        self.users = np.random.default_rng(1).normal(size=(200, 8)).astype(np.float32)

    def new_user(self):
        return self.users[self.np_random.integers(200)]


@faulty("action-mutated")
class RecommenderSortsTheSlate(Recommender):
    def step(self, action):
        action.sort()
        return super().step(action)


@faulty("step-raises")
class RecommenderCountsItemsFromOne(Recommender):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.MultiDiscrete([51] * 3)


@faulty("obs-is-tensor")
class RecommenderEmbedsWithTorch(Recommender):
    def step(self, action):
        import torch

        taste, *rest = super().step(action)
        return torch.nn.functional.normalize(torch.from_numpy(taste), dim=0), *rest


@faulty("seed-ignored")
class RecommenderSkipsSeedZero(Recommender):
    def reset(self, seed=None, options=None):
        return super().reset(seed=seed if seed else None)
