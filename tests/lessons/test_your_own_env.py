"""Lesson 08 as a team's CI runs it: on their env, given as parameters."""

import json

import pytest

from kit.cli import main

ENV_FILE = """
import gymnasium as gym

def make():
    return gym.wrappers.ReshapeObservation(gym.make("CartPole-v1"), (1, 4))

def broken():
    return gym.wrappers.TransformReward(make(), lambda reward: [reward, reward])
"""
ERROR = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (64x4 and 1x64)"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_env.py").write_text(ENV_FILE)
    (tmp_path / "crash.log").write_text(ERROR)

    def run(**parameters):
        words = [word for pair in parameters.items() for word in ("-p", *pair)]
        status = main(["run", "08", "--out", "out", *words])
        (result,) = json.loads((tmp_path / "out/summary.json").read_text())["notebooks"]
        return status, result, (tmp_path / "out/08_your_own_env.ipynb").read_text()

    return run


def test_a_valid_env_is_explained_adapted_and_trained(run):
    status, result, executed = run(
        env="my_env.py:make",
        target="sheeprl:ppo",
        traceback="crash.log",
        steps="8000",
        must_learn="true",
    )
    assert status == 0, result["failure"]
    assert "env = gymnasium.wrappers.FlattenObservation(env)" in executed
    assert "(64x4 and 1x64)" in executed
    assert min(result["curves"][0]["arms"]["PPO"]["final"]) > 30


def test_an_env_that_breaks_its_contract_goes_red(run):
    status, result, _ = run(env="my_env.py:broken")
    assert status == 1
    assert "reward-not-scalar" in result["failure"]["traceback"]
