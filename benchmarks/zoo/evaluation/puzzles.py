"""Board games and a side-scroller."""

import random
from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from benchmarks.zoo.evaluation.labels import faulty, valid


@valid
class Tiles(gym.Env):
    """2048."""

    def __init__(self):
        self.observation_space = spaces.Box(0, 2**16, (4, 4), np.int32)
        self.action_space = spaces.Discrete(4)

    def spawn(self):
        row, column = self.np_random.choice(np.argwhere(self.board == 0))
        self.board[row, column] = self.new_tile()

    def new_tile(self):
        return 4 if self.np_random.random() < 0.1 else 2

    def observe(self):
        return self.board.copy()

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.board = np.zeros((4, 4), np.int32)
        self.spawn()
        return self.observe(), {}

    def step(self, action):
        points = 0
        for row in np.rot90(self.board, action):
            tiles, merged = [int(tile) for tile in row if tile], []
            while tiles:
                merged.append(tiles.pop(0))
                if tiles and tiles[0] == merged[-1]:
                    merged[-1] += tiles.pop(0)
                    points += merged[-1]
            row[:] = merged + [0] * (4 - len(merged))
        stuck = self.board.all()
        if not stuck:
            self.spawn()
        return self.observe(), points, stuck, False, {}


@faulty("aliased-observation")
class TilesReshapeIsNoCopy(Tiles):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 2**16, (16,), np.int32)

    def observe(self):
        return self.board.reshape(-1)


@faulty("non-finite")
class TilesTakeLogOfEmptyCells(Tiles):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 16, (4, 4), np.float32)

    def observe(self):
        return np.log2(self.board).astype(np.float32)


@faulty("seed-ignored")
class TilesRollFoursElsewhere(Tiles):
    def new_tile(self):
        return random.choices([2, 4], [9, 1])[0]


@faulty("step-raises")
class TilesSpawnOnFullBoard(Tiles):
    def step(self, action):
        result = super().step(action)
        if result[2]:
            self.spawn()
        return result


@faulty("state-leaks-across-reset")
class TilesPayForARecord(Tiles):
    record = 0

    def step(self, action):
        observation, points, *rest = super().step(action)
        bonus = 10 * (self.board.max() > self.record)
        self.record = max(self.record, self.board.max())
        return observation, points + bonus, *rest


@valid
class ConnectFour(gym.Env):
    """Against a random opponent; a full column loses the game."""

    def __init__(self):
        self.observation_space = spaces.Box(-1, 1, (6, 7), np.int8)
        self.action_space = spaces.Discrete(7)

    def drop(self, column, player):
        row = np.flatnonzero(self.board[:, column] == 0)[0]
        self.board[row, column] = player
        lines = self.board[row], self.board[:, column], self.board.diagonal(column - row)
        return any(bytes([1] * 4) in (line == player).tobytes() for line in lines)

    def illegal(self):
        return self.board.copy(), -1.0, True, False, {"illegal": True}

    def outcome(self, winner):
        return self.board.copy(), float(winner), bool(winner or self.board.all()), False, {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.board = np.zeros((6, 7), np.int8)
        return self.board.copy(), {}

    def step(self, action):
        if self.board[-1, action]:
            return self.illegal()
        if self.drop(action, 1):
            return self.outcome(1)
        reply = self.np_random.choice(np.flatnonzero(self.board[-1] == 0))
        return self.outcome(-1 if self.drop(reply, -1) else 0)


@faulty("old-gym-api")
class ConnectFourPortedButForOneBranch(ConnectFour):
    def illegal(self):
        return self.board.copy(), -1.0, True, {"illegal": True}


@faulty("done-not-bool")
class ConnectFourEndsWithTheWinner(ConnectFour):
    def outcome(self, winner):
        observation, reward, *_ = super().outcome(winner)
        return observation, reward, {1: "agent", -1: "opponent"}.get(winner, False), False, {}


@faulty("info-not-dict")
class ConnectFourInfoIsASet(ConnectFour):
    def illegal(self):
        return self.board.copy(), -1.0, True, False, {"illegal", True}


@faulty("reward-not-scalar")
class ConnectFourHasATrailingComma(ConnectFour):
    def outcome(self, winner):
        observation, reward, *rest = super().outcome(winner)
        if winner == 1:
            reward = (1.0,)
        return observation, reward, *rest


@faulty("seed-ignored")
class ConnectFourOpponentSamplesTheSpace(ConnectFour):
    def drop(self, column, player):
        if player == -1:
            column = self.action_space.sample((self.board[-1] == 0).astype(np.int8))
        return super().drop(column, player)


@valid
class Runner(gym.Env):
    """Jump over obstacles, from pixels."""

    def __init__(self):
        self.observation_space = spaces.Box(0, 255, (48, 64, 3), np.uint8)
        self.action_space = spaces.Discrete(2)

    def draw(self):
        screen = np.full((48, 64, 3), 30, np.uint8)
        screen[40:, self.obstacle : self.obstacle + 2] = 200, 60, 60
        screen[42 - self.height : 48 - self.height, 4:8] = 255
        return screen

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.height, self.speed, self.frames = 0, 0, 0
        self.obstacle = int(self.np_random.integers(40, 62))
        return self.draw(), {}

    def step(self, action):
        if action == 1 and self.height == 0:
            self.speed = 7
        self.height, self.speed = max(0, self.height + self.speed), self.speed - 1
        self.obstacle, self.frames = (self.obstacle - 2) % 62, self.frames + 1
        hit = 3 <= self.obstacle < 8 and self.height < 8
        return self.draw(), 0.1, hit, self.frames == 500, {}


@faulty("obs-shape-mismatch")
class RunnerSwapsWidthAndHeight(Runner):
    def draw(self):
        return super().draw().swapaxes(0, 1)


@faulty("obs-dtype-mismatch")
class RunnerAveragesToGrey(Runner):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 255, (48, 64, 1), np.uint8)

    def draw(self):
        return super().draw().mean(axis=2, keepdims=True)


@faulty("action-ignored")
class RunnerComparesWithAName(Runner):
    def step(self, action):
        return super().step(1 if action == "jump" else 0)


@faulty("state-leaks-across-reset")
class RunnerStacksOldFrames(Runner):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 255, (48, 64, 4), np.uint8)
        self.stack = deque([np.zeros((48, 64), np.uint8)] * 4, maxlen=4)

    def draw(self):
        self.stack.append(super().draw()[..., 0])
        return np.stack(self.stack, axis=-1)


@valid
class RunnerCachesItsScreens(Runner):
    """Hands out the same array for the same scene, and never writes to it."""

    def __init__(self):
        super().__init__()
        self.cache = {}

    def draw(self):
        scene = self.height, self.obstacle
        if scene not in self.cache:
            self.cache[scene] = super().draw()
        return self.cache[scene]
