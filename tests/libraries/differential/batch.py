"""Convert tianshou's real Batch with kit, and the same observations one by one with gymnasium."""

import json

import numpy as np
from gymnasium import spaces
from tianshou.data import Batch, ReplayBuffer, to_torch

from kit.nn import to_tensor


def random_space(random, depth):
    if depth:
        # A list of pairs keeps its order, which is then not the alphabet's.
        keys = random.permutation(["zone", "agent", "target"])[: random.integers(2, 4)].tolist()
        depths = [depth - 1, *random.integers(depth, size=len(keys) - 1)]
        parts = [random_space(random, depth) for depth in depths]
        return spaces.Dict(list(zip(keys, parts, strict=True)))
    leaves = [
        spaces.Box(-1, 1, (3,)),
        spaces.Box(0, 9, (2, 2), np.int64),
        spaces.Discrete(3, start=1),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(2),
    ]
    return leaves[random.integers(len(leaves))]


trials = []
for seed in range(30):
    space = random_space(np.random.default_rng(seed), depth=1 + seed % 3)
    space.seed(seed)
    observations = [space.sample() for _ in range(6)]
    flat = np.stack([spaces.flatten(space, obs) for obs in observations]).astype(float)
    buffer = ReplayBuffer(6)
    for obs in observations:
        buffer.add(Batch(obs=obs, act=0, rew=0.0, terminated=False, truncated=False, info={}))
    grid = np.arange(6).reshape(2, 3)
    forms = {
        "one": (Batch(observations[0]), flat[0]),
        "batched": (Batch(observations), flat),
        "as tensors": (to_torch(Batch(observations)), flat),
        "batch and time": (Batch(observations)[grid], flat[grid]),
        "replayed": (buffer[[4, 1]].obs, flat[[4, 1]]),
    }
    for form, (batch, expected) in forms.items():
        assert isinstance(batch, Batch)
        found = to_tensor(batch, space).tolist()
        trials.append({"what": f"{form}: {space}", "kit": found, "gymnasium": expected.tolist()})
print(json.dumps(trials))
