"""A two-link arm that reaches for a goal."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from benchmarks.zoo.evaluation.labels import faulty, valid


@valid
class Arm(gym.Env):
    def __init__(self):
        point = spaces.Box(-2, 2, (2,), np.float64)
        joints = spaces.Box(-np.inf, np.inf, (4,), np.float64)
        self.observation_space = spaces.Dict(
            observation=joints, achieved_goal=point, desired_goal=point
        )
        self.action_space = spaces.Dict(torque=spaces.Box(-1, 1, (2,)), brake=spaces.Discrete(2))

    def tip(self):
        angles = np.cumsum(self.angles)
        return np.array([np.cos(angles).sum(), np.sin(angles).sum()])

    def observe(self):
        joints = np.concatenate([self.angles, self.speeds])
        return {"observation": joints, "achieved_goal": self.tip(), "desired_goal": self.goal}

    def home(self):
        return np.array([0.3, 0.6])

    def new_goal(self):
        return self.np_random.uniform(-1.2, 1.2, 2)

    def move(self, action):
        self.speeds += 0.2 * action["torque"] - (0.3 if action["brake"] else 0.02) * self.speeds
        self.angles += 0.05 * self.speeds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angles, self.speeds, self.goal, self.t = self.home(), np.zeros(2), self.new_goal(), 0
        return self.observe(), {}

    def step(self, action):
        self.move(action)
        self.t += 1
        distance = np.linalg.norm(self.tip() - self.goal)
        return self.observe(), -distance, distance < 0.1, self.t >= 200, {}


@faulty("state-leaks-across-reset")
class ArmMovesItsHomePose(Arm):
    def __init__(self):
        super().__init__()
        self.home_pose = np.array([0.3, 0.6])

    def home(self):
        return self.home_pose


@faulty("aliased-observation")
class ArmOverwritesItsGoalAtReset(Arm):
    def __init__(self):
        super().__init__()
        self.goal = np.zeros(2)

    def new_goal(self):
        self.goal[:] = super().new_goal()
        return self.goal


@faulty("action-mutated")
class ArmPopsTheBrake(Arm):
    def move(self, action):
        brake = action.pop("brake")
        super().move({**action, "brake": brake})


@faulty("action-ignored")
class ArmNeverStepsItsPhysics(Arm):
    def move(self, action):
        self.controls = action["torque"] * (1 - action["brake"])


@faulty("obs-out-of-bounds")
class ArmGoalsAreGaussian(Arm):
    def new_goal(self):
        return self.np_random.normal(0, 0.9, 2)


@faulty("non-finite")
class ArmIntegratesStiffly(Arm):
    def move(self, action):
        super().move(action)
        self.speeds -= 0.6 * self.speeds * np.abs(self.speeds) * (np.abs(self.speeds) > 3.5)


@faulty("obs-is-tensor")
class ArmWithTorchKinematics(Arm):
    def observe(self):
        import torch

        return {**super().observe(), "achieved_goal": torch.as_tensor(self.tip())}


@faulty("step-raises")
class ArmLoadsAMissingModel(Arm):
    def __init__(self):
        super().__init__()
        self.masses = np.loadtxt("assets/arm_masses.csv")


@faulty("gym-gymnasium-mix")
class ArmWithOneOldSpace(Arm):
    def __init__(self):
        from gym.spaces import Box

        super().__init__()
        self.action_space = Box(-1, 1, (2,))

    def move(self, action):
        super().move({"torque": action, "brake": 0})


@faulty("gym-gymnasium-mix")
def arm_in_an_old_wrapper():
    import gym as old_gym

    return old_gym.Wrapper(Arm())


@faulty("old-gym-api")
def arm_in_a_wrapper_that_unpacks_four():
    class Scaled(gym.Wrapper):
        def step(self, action):
            observation, reward, done, info = self.env.step(action)
            return observation, reward / 10, done, False, info

    return Scaled(Arm())


@faulty("obs-shape-mismatch")
def arm_in_a_wrapper_that_keeps_the_space():
    class Joined(gym.ObservationWrapper):
        def observation(self, observation):
            return np.concatenate(list(observation.values()))

    return Joined(Arm())
