"""Mistakes with skrl, TorchRL and PettingZoo, and with gym and Gymnasium side by side."""

import gym as old_gym
import gymnasium as gym
import torch
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import check_env
from my_env import make_env, zeros
from pettingzoo import ParallelEnv
from recorder import record
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.utils.model_instantiators.torch import deterministic_model
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.envs.utils import check_env_specs

box, old_box = Box(-1, 1, (6,)), old_gym.spaces.Box(-1, 1, (6,))


class Team(ParallelEnv):
    possible_agents = agents = ["red", "blue"]
    metadata, render_mode = {}, None

    def observation_space(self, agent):
        return box

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        return dict.fromkeys(self.agents, zeros(6)), {}


def train(env):
    PPO("MlpPolicy", env, n_steps=8, batch_size=8).learn(8)


def sizes(env):
    return env.observation_space.shape[0]


def check_specs(**faults):
    check_env_specs(GymWrapper(make_env(gym, **faults)))


def roll(inputs=6, key="observation", **faults):
    policy = TensorDictModule(torch.nn.Linear(inputs, 6), [key], ["action"])
    GymWrapper(make_env(gym, action=box, **faults)).rollout(4, policy)


def interact(**faults):
    env = wrap_env(make_env(gym, **faults), wrapper="gymnasium", verbose=False)
    states, _ = env.reset()
    env.step(torch.zeros(1, 1).long())


def remember(**tensors):
    memory = RandomMemory(memory_size=4, num_envs=2)
    memory.create_tensor("states", size=box)
    memory.create_tensor("actions", size=3)
    memory.add_samples(**tensors)


def value(states, built=True):
    network = [{"name": "net", "input": "STATES", "layers": [8], "activations": "relu"}]
    model = deterministic_model(box, box, network=network, output="ONE")
    if built:
        model.init_state_dict("value")
    return model.act({"states": states})


record("gym-gymnasium-mix", "old env in sb3", train, make_env(old_gym))
record("gym-gymnasium-mix", "old action space", train, make_env(gym, action=old_box))
record("gym-gymnasium-mix", "old observation space", train, make_env(gym, obs=old_box))
record("gym-gymnasium-mix", "old env, sb3's checker", env_checker.check_env, make_env(old_gym))
record(
    "gym-gymnasium-mix", "old space, sb3's checker", env_checker.check_env, make_env(gym, old_box)
)
record("gym-gymnasium-mix", "old env, checker", check_env, make_env(old_gym))
record("gym-gymnasium-mix", "old space, checker", check_env, make_env(gym, old_box))
record("gym-gymnasium-mix", "old env in wrapper", gym.Wrapper, make_env(old_gym))
record("gym-gymnasium-mix", "old space in dict", Dict, a=old_box)
record("gym-gymnasium-mix", "flatdim", old_gym.spaces.flatdim, box)
record("gym-gymnasium-mix", "old space in skrl", interact, obs=old_box)
record("multi-agent-as-single", "sb3", train, Team())
record("multi-agent-as-single", "first axis", sizes, Team())
record("multi-agent-as-single", "checker", check_env, Team())
record("obs-shape-mismatch", "torchrl", check_specs, always=zeros(8))
record("obs-shape-mismatch", "torchrl, keys", check_specs, obs=Dict(a=box), always={"b": zeros(6)})
record("reward-not-scalar", "torchrl", check_specs, reward=zeros(3))
record("old-gym-api", "torchrl", check_specs, old_api=True)
record("policy-space-mismatch", "torchrl, width", roll, 4)
record("policy-space-mismatch", "torchrl, key", roll, key="pixels")
record("obs-dtype-mismatch", "torchrl", roll, obs=Box(-1, 1, (6,), float))
record("old-gym-api", "skrl", interact, old_api=True)
record("obs-shape-mismatch", "skrl, memory", remember, states=torch.zeros(2, 9))
record("action-shape-mismatch", "skrl, memory", remember, actions=torch.zeros(2, 5))
record("obs-shape-mismatch", "skrl, model", value, torch.zeros(2, 9))
record("policy-space-mismatch", "skrl, no states", value, None, built=False)
