"""Mistakes with RLlib 1.9's models, preprocessors and batch functions. Ray is never started."""

import numpy as np
import torch
from gym.spaces import Box, Discrete, MultiBinary
from my_env import zeros
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog
from ray.rllib.policy.rnn_sequencing import add_time_dimension, chop_into_sequences
from recorder import record


def build(space, **settings):
    config = {**MODEL_DEFAULTS, **settings}
    return ModelCatalog.get_model_v2(space, Discrete(3), 3, config, framework="torch")


def call(model, obs, *state):
    return model({"obs": obs}, *state)


def observe(space, obs):
    return ModelCatalog.get_preprocessor_for_space(space).transform(obs)


def distribution(space):
    return ModelCatalog.get_action_dist(space, MODEL_DEFAULTS, framework="torch")


def twice(**arguments):
    for _ in range(2):
        features, states, lengths = chop_into_sequences(**arguments)
        arguments.update(feature_columns=features, state_columns=states, seq_lens=lengths)


box, picture = Box(-1, 1, (6,)), Box(0, 1, (84, 84, 3))
recurrent, lengths = build(box, use_lstm=True), torch.ones(4).int()
rollout = {"feature_columns": [zeros(40, 6)], "state_columns": [zeros(40, 8)], "max_seq_len": 20}

record("image-layout", "other size", build, Box(0, 1, (100, 120, 3)))
record("image-layout", "channels first", build, Box(0, 1, (3, 84, 84)))
record("conv-output-size", "own filters", build, picture, conv_filters=[[8, [4, 4], 2]] * 2)
record("obs-shape-mismatch", "longer", observe, box, zeros(9))
record("obs-shape-mismatch", "model", call, build(box), torch.zeros(32, 9))
record("obs-out-of-bounds", "box", observe, box, zeros(6) + 7)
record("obs-out-of-bounds", "discrete", observe, Discrete(4), 4)
record("non-finite", "box", observe, box, zeros(6) + np.nan)
record("multi-agent-as-single", "dict of agents", observe, box, {"agent_0": zeros(6)})
record("action-not-flat", "matrix", distribution, Box(-1, 1, (2, 3)))
record("action-space-unsupported", "multi-binary", distribution, MultiBinary(3))
record("recurrent-state-shape", "no state", call, recurrent, torch.zeros(4, 6), [], lengths)
record(
    "recurrent-state-shape",
    "no lengths",
    call,
    recurrent,
    torch.zeros(4, 6),
    [torch.zeros(4, 256)] * 2,
)
record(
    "recurrent-state-shape",
    "width",
    call,
    recurrent,
    torch.zeros(4, 6),
    [torch.zeros(4, 64)] * 2,
    lengths,
)
record("sequence-chop", "twice", twice, seq_lens=np.array([20, 12, 8]), **rollout)
record(
    "sequence-chop",
    "not padded",
    add_time_dimension,
    torch.zeros(50, 6),
    max_seq_len=20,
    framework="torch",
)
