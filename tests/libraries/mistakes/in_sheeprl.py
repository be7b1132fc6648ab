"""Mistakes with sheeprl 0.5."""

import os
import sys

import gymnasium as gym
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from my_env import make_env, zeros
from recorder import record
from sheeprl.cli import run

COMMON = """env=gym env.wrapper._target_=__main__.current_env env.num_envs=1 env.sync_env=True
    env.capture_video=False metric.log_level=0 model_manager.disabled=True buffer.size=200
    checkpoint.save_last=False algo.run_test=False algo.total_steps=24 algo.cnn_keys.encoder=[]
    algo.mlp_keys.encoder=[state] algo.per_rank_batch_size=2"""
SETTINGS = {
    "ppo": "algo.rollout_steps=8",
    "sac": "algo.learning_starts=8",
    "dreamer_v3": """algo=dreamer_v3_XS algo.cnn_keys.decoder=[] algo.learning_starts=20
        algo.dense_units=8 algo.per_rank_sequence_length=4 algo.horizon=2""",
}
current = {}


def current_env(**_):
    return make_env(gym, **current)


def train(algorithm, extra="", **faults):
    current.clear()
    current.update(faults)
    sys.argv[1:] = f"exp={algorithm} {COMMON} {SETTINGS[algorithm]} {extra}".split()
    run()


os.environ["HYDRA_FULL_ERROR"] = "1"
box = Box(-1, 1, (6,))

record("action-not-flat", "row", train, "dreamer_v3", action=Box(-1, 1, (1, 7)))
record("action-not-flat", "matrix", train, "dreamer_v3", action=Box(-1, 1, (3, 4)))
record("action-not-flat", "matrix, ppo", train, "ppo", action=Box(-1, 1, (2, 3)))
record("obs-not-flat", "row", train, "dreamer_v3", obs=Dict(state=Box(-1, 1, (1, 20))))
record("obs-not-flat", "matrix", train, "ppo", obs=Dict(state=Box(-1, 1, (3, 20))))
record("nested-or-tuple-space", "tuple", train, "ppo", obs=Dict(state=Tuple([box, box])))
record("discrete-obs-encoding", "discrete", train, "ppo", obs=Discrete(5))
record("action-space-unsupported", "discrete for sac", train, "sac")
record("policy-space-mismatch", "other key", train, "ppo", obs=Dict(position=box))
record("obs-shape-mismatch", "longer", train, "ppo", always=zeros(8))
record(
    "reserved-obs-key",
    "actions",
    train,
    "dreamer_v3",
    "algo.mlp_keys.encoder=[state,actions]",
    obs=Dict(state=box, actions=box),
)
