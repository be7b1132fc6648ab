"""Valid envs that a checker might take for faulty."""

import random
import string

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from benchmarks.zoo.evaluation.labels import valid
from benchmarks.zoo.evaluation.operations import House
from benchmarks.zoo.evaluation.puzzles import ConnectFour, Tiles


@valid
class Lock(gym.Env):
    """Shows nothing, and pays only for the right six digits."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(10)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.typed = []
        return 0, {}

    def step(self, action):
        self.typed.append(int(action))
        return 0, float(self.typed == [3, 1, 4, 1, 5, 9]), len(self.typed) == 6, False, {}


@valid
class Adverts(gym.Env):
    """One step, and a click one time in a hundred or so."""

    observation_space, action_space = spaces.MultiBinary(5), spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.visitor = self.np_random.integers(0, 2, 5, np.int8)
        return self.visitor, {}

    def step(self, action):
        clicked = self.np_random.random() < 0.008 + 0.004 * self.visitor[action]
        return self.visitor, int(clicked), True, False, {}


@valid
class Hangman(gym.Env):
    observation_space = spaces.Text(6, charset=string.ascii_lowercase + "_")
    action_space = spaces.Text(1, charset=string.ascii_lowercase)

    def shown(self):
        return "".join(letter if letter in self.tried else "_" for letter in self.word)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.word, self.tried = str(self.np_random.choice(["policy", "agent", "value"])), []
        return self.shown(), {}

    def step(self, action):
        self.tried.append(action)
        won = self.shown() == self.word
        return self.shown(), float(won), won, len(self.tried) == 15, {}


@valid
class Molecule(gym.Env):
    """Grows by an atom at each step, from one atom and no bond."""

    observation_space = spaces.Graph(spaces.Discrete(4), spaces.Discrete(3))
    action_space = spaces.Tuple((spaces.Discrete(4), spaces.Discrete(3)))

    def graph(self):
        links = np.array([[i, i + 1] for i in range(len(self.bonds))], np.int64).reshape(-1, 2)
        return spaces.GraphInstance(np.array(self.atoms), np.array(self.bonds, np.int64), links)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.atoms, self.bonds = [0], []
        return self.graph(), {}

    def step(self, action):
        self.atoms.append(action[0])
        self.bonds.append(action[1])
        return self.graph(), len(set(self.atoms)) / 4, len(self.atoms) == 9, False, {}


@valid
class Inbox(gym.Env):
    """A list of any length, often empty, that never ends."""

    observation_space = spaces.Sequence(spaces.Box(0, 1, (2,)))
    action_space = spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mail = ()
        return self.mail, {}

    def step(self, action):
        new = self.np_random.random((self.np_random.integers(2), 2), np.float32)
        self.mail = (*self.mail[action:], *new, *new)
        return self.mail, -len(self.mail), False, False, {}


@valid
class Regulator(gym.Env):
    """Linear dynamics, with no bound on state or action."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.np_random.normal(size=2), 0
        return self.x, {}

    def step(self, action):
        self.x = np.array([[1, 0.1], [0, 1]]) @ self.x + np.array([0, 0.1]) * action[0]
        self.t += 1
        return self.x, -(self.x @ self.x), False, self.t == 100, {}


@valid
class TilesSeedTheGlobalGenerator(Tiles):
    def reset(self, seed=None, options=None):
        if seed is not None:
            random.seed(seed)
        return super().reset(seed=seed)

    def new_tile(self):
        return random.choices([2, 4], [9, 1])[0]


@valid
class ConnectFourWithAMask(ConnectFour):
    """Refuses the moves that its mask rules out."""

    def action_masks(self):
        return self.board[-1] == 0

    def illegal(self):
        raise ValueError("That column is full.")


@valid
class HouseWithADailySetting(House):
    """Reads the action at midnight only, and logs every episode that it has played."""

    def __init__(self):
        super().__init__()
        self.log = []

    def kilowatts(self, action):
        if self.hour % 24 == 0:
            self.setting = super().kilowatts(action)
        self.log.append(self.setting)
        return self.setting


@valid
def tiles_in_gymnasiums_wrappers():
    env = gym.wrappers.FlattenObservation(gym.wrappers.TimeLimit(Tiles(), 40))
    return gym.wrappers.RecordEpisodeStatistics(env)
