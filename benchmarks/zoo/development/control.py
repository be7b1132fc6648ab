"""Physical systems, teams and batches."""

import time
from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Drone(gym.Env):
    bugs = {
        "angle never wrapped": "obs-out-of-bounds",
        "concatenation promotes to float64": "obs-dtype-mismatch",
        "log of height at the crash": "non-finite",
        "motor lag kept": "state-leaks-across-reset",
        "gust after ten seconds from np.random": "seed-ignored",
        "integrates wall-clock time": "seed-ignored",
        "dead zone written into the action": "action-mutated",
        "history rolled in place": "aliased-observation",
        "reward keeps an axis": "reward-not-scalar",
        "reset seeds the old way": "step-raises",
        "thrust overwritten by hover": "action-ignored",
        "battery wears from flight to flight": "state-leaks-across-reset",
    }
    quirks = ("reports its step time", "never lands")

    def __init__(self, bug=None):
        self.bug = bug
        high = np.array([[np.inf, np.inf, np.pi]] * 4, np.float32)
        self.observation_space = spaces.Box(-high, high)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.motors, self.charge = np.zeros(2), 1.0

    def sense(self):
        now = np.array([[self.height, self.speed, self.angle]], np.float32)
        if self.bug == "history rolled in place":
            self.history[:-1] = self.history[1:]
            self.history[-1] = now
            return self.history
        if self.bug == "concatenation promotes to float64" and self.ticks:
            now = now.astype(float)
        self.history = np.concatenate([self.history[1:], now])
        return self.history

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.bug == "reset seeds the old way":
            self.np_random.seed(seed)
        self.height, self.speed, self.angle = self.np_random.uniform(4, 6), 0.0, 0.0
        self.ticks, self.history = 0, np.zeros((4, 3), np.float32)
        self.clock = time.perf_counter()
        if self.bug != "motor lag kept":
            self.motors = np.zeros(2)
        if self.bug != "battery wears from flight to flight":
            self.charge = 1.0
        return self.sense(), {}

    def step(self, action):
        self.ticks += 1
        before, self.clock = self.clock, time.perf_counter()
        dt = 0.02 + (self.clock - before if self.bug == "integrates wall-clock time" else 0)
        command = action if self.bug == "dead zone written into the action" else np.array(action)
        command[np.abs(command) < 0.01] = 0
        if self.bug == "thrust overwritten by hover":
            command = np.zeros(2)
        self.motors += 0.3 * (command - self.motors)
        self.charge -= 1e-5
        self.speed += dt * (self.charge * self.motors.sum() - 0.1 * self.speed)
        if self.ticks > 500:
            careless = self.bug == "gust after ten seconds from np.random"
            self.speed += (np.random if careless else self.np_random).normal(0, 0.01)
        self.height = max(self.height + dt * self.speed, 0.0)
        self.angle += dt * (self.motors[0] - self.motors[1])
        if self.bug != "angle never wrapped":
            self.angle = (self.angle + np.pi) % (2 * np.pi) - np.pi
        reward = np.log(self.height + (self.bug != "log of height at the crash"))
        if self.bug == "reward keeps an axis":
            reward = reward - self.motors[:1] ** 2
        info = {"seconds": self.clock - before} if self.bug == "reports its step time" else {}
        ends = self.bug != "never lands"
        return self.sense(), reward, ends and self.height <= 0, ends and self.ticks >= 800, info


class Crossing(gym.Env):
    """Traffic lights, one for each of three junctions."""

    bugs = {
        "each light is an agent": "multi-agent-as-single",
        "a list of spaces": "multi-agent-as-single",
        "three copies in one": "vec-env-api",
        "observes a torch tensor": "obs-is-tensor",
        "terminal state left on torch": "obs-is-tensor",
        "takes return_info": "old-gym-api",
        "waiting times in a shared default": "state-leaks-across-reset",
    }
    quirks = ("a float32 reward", "sticky actions")

    def __init__(self, bug=None, waits=deque(maxlen=50)):  # noqa: B006
        self.bug = bug
        self.waits = waits if bug == "waiting times in a shared default" else None
        self.observation_space = spaces.Box(0, 30, (3, 2), np.float32)
        self.action_space = spaces.MultiBinary(3)
        if bug == "a list of spaces":
            self.observation_space = [spaces.Box(0, 30, (2,))] * 3
            self.action_space = [spaces.Discrete(2)] * 3
        if bug == "three copies in one":
            self.num_envs, self.observation_space = 3, spaces.Box(0, 30, (2,), np.float32)
        if bug == "takes return_info":
            self.reset = lambda seed=None, return_info=False, options=None: self.restart(seed)[0]

    def reset(self, *, seed=None, options=None):
        return self.restart(seed)

    def restart(self, seed):
        super().reset(seed=seed)
        self.queues, self.minute, self.green = np.zeros((3, 2), np.float32), 0, np.zeros(3, int)
        if self.bug != "waiting times in a shared default":
            self.waits = deque(maxlen=50)
        return self.view(False), {}

    def view(self, over):
        if self.bug == "observes a torch tensor" or (
            over and self.bug == "terminal state left on torch"
        ):
            import torch

            return torch.tensor(self.queues)
        return self.queues.copy()

    def step(self, action):
        self.minute += 1
        if self.bug != "sticky actions" or self.np_random.random() < 0.1:
            self.green = np.array(action, int)
        self.queues += self.np_random.poisson(0.8, (3, 2))
        self.queues[np.arange(3), self.green] -= 2
        np.clip(self.queues, 0, 30, out=self.queues)
        self.waits.append(float(self.queues.sum()))
        jammed, late = bool(self.queues.max() == 30), self.minute == 240
        if self.bug in ("each light is an agent", "three copies in one"):
            return self.view(False), -self.queues.sum(1), [jammed] * 3, [late] * 3, {}
        reward = -sum(self.waits) / len(self.waits)
        if self.bug == "a float32 reward":
            reward = np.float32(reward)
        return self.view(jammed), reward, jammed, late, {}


TASKS = (Drone, Crossing)
