"""A few steps and updates of tianshou, built as in its examples: ``Net``, sized by shape or n."""

import torch
from gymnasium.spaces import Box, Dict, flatdim
from tianshou.algorithm import DQN, PPO
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.net.continuous import ContinuousActorProbabilistic, ContinuousCritic
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from tianshou.utils.torch_utils import policy_within_training_step
from torch.distributions import Categorical, Independent, Normal


def size(space):
    return space.shape or getattr(space, "n", None) or flatdim(space)


def net(space, **settings):
    return Net(state_shape=size(space), hidden_sizes=[8], **settings)


def has_obs_entry(space):
    return isinstance(space, Dict) and "obs" in space.spaces


def dqn(env):
    space = env.observation_space
    model = net(
        space["obs"] if has_obs_entry(space) else space, action_shape=size(env.action_space)
    )
    policy = DiscreteQLearningPolicy(model=model, action_space=env.action_space, eps_training=0.5)
    return DQN(policy=policy, optim=AdamOptimizerFactory()), {"sample_size": 8}


def ppo(env):
    space = env.action_space
    if isinstance(space, Box):
        actor = ContinuousActorProbabilistic(
            preprocess_net=net(env.observation_space), action_shape=size(space), unbounded=True
        )
        critic = ContinuousCritic(preprocess_net=net(env.observation_space))
        settings = {"dist_fn": lambda mean_and_std: Independent(Normal(*mean_and_std), 1)}
    else:
        actor = DiscreteActor(preprocess_net=net(env.observation_space), action_shape=size(space))
        critic = DiscreteCritic(preprocess_net=net(env.observation_space))
        settings = {"dist_fn": Categorical, "action_scaling": False}
    policy = ProbabilisticActorPolicy(actor=actor, action_space=space, **settings)
    learner = PPO(policy=policy, critic=critic, optim=AdamOptimizerFactory())
    return learner, {"batch_size": 16, "repeat": 1}


def train(algorithm, env):
    """Return the observation keys that the network cannot have seen."""
    learner, update = {"dqn": dqn, "ppo": ppo}[algorithm](env)
    buffer = VectorReplayBuffer(64, 1)
    collector = Collector(learner, DummyVectorEnv([lambda: env]), buffer, exploration_noise=True)
    collector.reset(gym_reset_kwargs={"seed": 0})
    with policy_within_training_step(learner.policy):
        collector.collect(n_step=32)
        learner.update(buffer=buffer, **update)
    assert all(torch.isfinite(weights).all() for weights in learner.parameters())
    if algorithm == "dqn" and has_obs_entry(env.observation_space):
        # It ran with a network that has room for that one entry; "mask" is for the policy.
        return [key for key in env.observation_space if key not in ("obs", "mask")]
    return []
