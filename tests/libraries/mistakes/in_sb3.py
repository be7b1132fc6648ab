"""Mistakes with Stable-Baselines3."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from my_env import make_env, zeros
from recorder import record
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecCheckNan, VecFrameStack

SETTINGS = {
    PPO: {"n_steps": 8, "batch_size": 8, "n_epochs": 1},
    DQN: {"buffer_size": 50, "learning_starts": 8},
    SAC: {"buffer_size": 50, "learning_starts": 8, "batch_size": 4},
}


def train(algorithm=PPO, policy="MlpPolicy", env=None, **faults):
    env = env or make_env(gym, **faults)
    return algorithm(policy, env, seed=0, **SETTINGS[algorithm]).learn(24)


def check(**faults):
    check_env(make_env(gym, **faults))


def run(model, obs):
    action, _ = model.predict(obs)


def resume(model, **spaces):
    model.save("model")
    PPO.load("model", make_env(gym, **spaces))


def play(env, action=(0,), **reset_arguments):
    obs, info = env.reset(**reset_arguments)
    obs, reward, terminated, truncated, info = env.step(action)


def vector(count=1, **faults):
    return DummyVecEnv([lambda: make_env(gym, **faults)] * count)


def image(*shape):
    return Box(0, 255, shape, np.uint8)


box, model = Box(-1, 1, (6,)), train()

record("obs-shape-mismatch", "longer", train, always=zeros(8))
record("obs-shape-mismatch", "extra axis", train, later=zeros(6, 1))
record("obs-shape-mismatch", "vector for discrete", train, obs=Discrete(5), always=zeros(3))
record("obs-shape-mismatch", "last step", train, DQN, last=zeros(4))
record(
    "obs-shape-mismatch",
    "missing key",
    train,
    PPO,
    "MultiInputPolicy",
    obs=Dict(a=box),
    always={"b": 0},
)
record(
    "obs-shape-mismatch",
    "array for dict",
    train,
    PPO,
    "MultiInputPolicy",
    obs=Dict(a=box),
    always=zeros(6),
)
record("obs-shape-mismatch", "checker", check, always=zeros(2, 3))
record("obs-shape-mismatch", "predict", run, model, zeros(7))
record("obs-dtype-mismatch", "checker", check, always=np.zeros(6))
record("obs-dtype-mismatch", "checker, list", check, always=[0.0] * 6)
record("obs-dtype-mismatch", "checker, float index", check, obs=Discrete(4), always=1.0)
record("obs-out-of-bounds", "checker", check, later=zeros(6) - 3)
record("obs-out-of-bounds", "discrete", train, obs=Discrete(4), always=4)
record("obs-is-tensor", "checker", check, always=torch.zeros(6))
record("obs-is-tensor", "with gradient", train, always=torch.zeros(6, requires_grad=True))
record("non-finite", "observation", train, later=zeros(6) + np.nan)
record("non-finite", "reward", train, action=box, reward=np.inf)
record("non-finite", "guard", train, env=VecCheckNan(vector(reward=np.nan), raise_exception=True))
record("non-finite", "unbounded action", train, SAC, action=Box(-np.inf, np.inf, (2,)))
record("reward-not-scalar", "array", train, reward=np.ones(2))
record("reward-not-scalar", "none", train, reward=None)
record("reward-not-scalar", "checker", check, reward=np.ones(1))
record("done-not-bool", "array", train, done=np.zeros(2, bool))
record("done-not-bool", "checker", check, done=0)
record("info-not-dict", "none", train, info=None)
record("info-not-dict", "list", train, info=[])
record("info-not-dict", "checker", check, info=[])
record("old-gym-api", "old env", train, old_api=True)
record("old-gym-api", "checker", check, old_api=True)
record("vec-env-api", "pair to predict", run, model, (zeros(6), {}))
record("vec-env-api", "pair from reset", play, vector())
record("vec-env-api", "five from step", play, vector(2), (0, 0))
record("vec-env-api", "seed to reset", play, vector(), seed=0)
record("vec-env-api", "gymnasium's vector", train, env=gym.make_vec("CartPole-v1", 2, "sync"))
record("vec-env-api", "vectorised twice", DummyVecEnv, [vector])
record("vec-env-api", "single for vector", VecFrameStack, make_env(gym), 4)
record("vec-env-api", "checker", check_env, vector())
record("multi-agent-as-single", "list of spaces", train, obs=[box, box])
record("multi-agent-as-single", "reward per agent", train, reward={"a": 1.0, "b": 0.0})
record("dict-obs-unsupported", "mlp", train, obs=Dict(a=box))
record("nested-or-tuple-space", "tuple", train, obs=Tuple([box, Discrete(2)]))
record("nested-or-tuple-space", "nested", train, PPO, "MultiInputPolicy", obs=Dict(a=Dict(b=box)))
record("discrete-start", "observation", train, obs=Discrete(3, start=5))
record("discrete-start", "action", train, DQN, action=Discrete(3, start=-1))
record("action-space-unsupported", "box for dqn", train, DQN, action=box)
record("action-space-unsupported", "discrete for sac", train, SAC)
record("action-space-unsupported", "dict", train, action=Dict(a=box))
record("action-not-flat", "multi-binary", train, action=MultiBinary([2, 3]))
record("action-not-flat", "multi-discrete", train, action=MultiDiscrete([[2, 3], [2, 3]]))
record("action-dtype-mismatch", "float64", train, SAC, action=Box(-1, 1, (2,), np.float64))
record("image-layout", "floats", train, PPO, "CnnPolicy", obs=Box(0, 1, (64, 64, 3)))
record("image-layout", "no channels", train, PPO, "CnnPolicy", obs=image(64, 64))
record("image-layout", "small", train, PPO, "CnnPolicy", obs=image(10, 10, 3))
record("policy-space-mismatch", "cnn on a vector", train, PPO, "CnnPolicy")
record("policy-space-mismatch", "multi-input on a box", train, PPO, "MultiInputPolicy")
record("checkpoint-space-mismatch", "observation", resume, model, obs=Box(-1, 1, (9,)))
record("checkpoint-space-mismatch", "action", resume, model, action=Discrete(5))
record("checkpoint-space-mismatch", "other env", run, model, zeros(1, 24))
