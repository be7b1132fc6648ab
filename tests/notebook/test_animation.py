from functools import partial
from io import BytesIO

import gymnasium as gym
import pytest
from PIL import Image

from kit.notebook import animate_cartpoles

make_env = partial(gym.make, "CartPole-v1", max_episode_steps=40)


def test_shows_how_each_agent_really_fared():
    env, steps, fallen = make_env(), 0, False
    env.reset(seed=3)
    while not fallen:
        steps, fallen = steps + 1, env.step(1)[2]

    agents = {
        "pushes right": (make_env, lambda obs: 1),
        "balances": (make_env, lambda obs: int(obs[2] + obs[3] > 0)),
    }
    animation = animate_cartpoles(agents, seed=3)

    assert f"pushes right: lost after {steps} steps" in animation.alt
    assert "balances: still up after 40 steps" in animation.alt
    assert Image.open(BytesIO(animation.gif)).n_frames == 9


def test_refuses_another_env():
    with pytest.raises(TypeError, match="Only CartPole"):
        animate_cartpoles({"car": (partial(gym.make, "MountainCar-v0"), lambda obs: 0)})
