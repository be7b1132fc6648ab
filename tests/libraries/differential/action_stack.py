"""Play the same actions through kit's ActionStack and through sheeprl's wrapper."""

import json

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from sheeprl.envs.wrappers import ActionsAsObservationWrapper

from kit.wrappers import ActionStack

WRAPPERS = {"kit": ActionStack, "sheeprl": ActionsAsObservationWrapper}


class Idle(gym.Env):
    def __init__(self, action_space, key="state"):
        self.action_space, self.key = action_space, key
        self.observation_space = Dict({key: Box(0, 1, (1,))})

    def reset(self, *, seed=None, options=None):
        return {self.key: np.zeros(1, np.float32)}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


def make(wrapper, space, num_stack, noop, dilation=1, key="state"):
    if wrapper is ActionStack and isinstance(space, Box | MultiBinary):
        noop = np.full(space.shape, noop, space.dtype)  # sheeprl takes one number for all
    return wrapper(Idle(space, key), num_stack, noop, dilation)


def play(env, actions):
    return [env.reset()[0]["action_stack"], *(env.step(a)[0]["action_stack"] for a in actions)]


def random_trial(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 5))
    space, noop = [
        (Discrete(size), int(random.integers(size))),
        # sheeprl indexes a no-op by its own entries, which is harmless for all 0s or all 1s.
        (MultiDiscrete(random.integers(2, 5, size + 1)), [int(random.integers(2))] * (size + 1)),
        (Box(-np.arange(1, size + 1), np.arange(2, size + 2)), float(random.uniform(-1, 1))),
    ][seed % 3]
    num_stack, dilation = random.integers(1, 5, 2).tolist()
    space.seed(seed)
    episodes = [[space.sample() for _ in range(length)] for length in random.integers(1, 25, 3)]
    trial = {"settings": f"{space}, {num_stack=}, {noop=}, {dilation=}"}
    for name, wrapper in WRAPPERS.items():
        env = make(wrapper, space, num_stack, noop, dilation)
        box = env.observation_space["action_stack"]
        stacks = [stack for actions in episodes for stack in play(env, actions)]
        trial[name] = [(str(a.dtype), a.tolist()) for a in (box.low, box.high, *stacks)]
    return trial


def one_array_used_twice():
    action = np.ones(1, np.float32)
    yield action
    action[0] = 0
    yield action


def last_stack(wrapper, actions, *settings, **options):
    try:
        return play(make(wrapper, *settings, **options), actions)[-1].tolist()
    except (ValueError, IndexError) as error:
        return type(error).__name__


differences = {}
for name, wrapper in WRAPPERS.items():
    ones = np.ones((1, 4), np.float32)
    for difference, stack in {
        "MultiDiscrete no-op": last_stack(wrapper, [], MultiDiscrete([2, 2]), 1, [1, 0]),
        "start": last_stack(wrapper, [1], Discrete(3, start=1), 1, 1),
        "reused action array": last_stack(wrapper, one_array_used_twice(), Box(0, 1, (1,)), 2, 0),
        "(1, 4) Box": last_stack(wrapper, [ones], Box(0, 1, (1, 4)), 2, 0),
        "MultiBinary": last_stack(wrapper, [np.int8([0, 0, 1])], MultiBinary(3), 1, 0),
        "no-op outside the space": last_stack(wrapper, [], Box(0, 1, (1,)), 1, 5),
        "existing key": last_stack(wrapper, [], Discrete(2), 1, 0, key="action_stack"),
    }.items():
        differences.setdefault(difference, {})[name] = stack
print(json.dumps({"random": list(map(random_trial, range(150))), "differences": differences}))
