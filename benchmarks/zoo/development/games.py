"""Grid and card games. ``bugs`` break the contract; ``quirks`` only look as if they might."""

import random
from collections import OrderedDict

import gymnasium as gym
import numpy as np
from gymnasium import spaces

MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]
DOORS = [[2, 3], [4, 1]]


class Maze(gym.Env):
    bugs = {
        "walks off the far edge": "obs-out-of-bounds",
        "position updated in place": "aliased-observation",
        "key stays picked up": "state-leaks-across-reset",
        "slips by the random module": "seed-ignored",
        "goal test is elementwise": "done-not-bool",
        "no reward when bumping": "reward-not-scalar",
        "win message as info": "info-not-dict",
        "moves a temporary": "action-ignored",
        "visit counts never cleared": "state-leaks-across-reset",
        "doors shuffled in place": "state-leaks-across-reset",
        "early return on a win": "old-gym-api",
    }
    quirks = ("ordered dict in another order", "shared goal array")

    def __init__(self, bug=None):
        self.bug = bug
        cell = spaces.Box(0, 5, (2,), np.int64)
        self.observation_space = spaces.Dict(agent=cell, goal=cell, key=spaces.Discrete(2))
        self.action_space = spaces.Discrete(4)
        self.goal = np.array([5, 5])
        self.has_key = False
        self.visits = np.zeros((7, 7))
        self.doors = [list(door) for door in DOORS] + [[1, 4]]

    def _obs(self):
        agent = self.agent if self.bug == "position updated in place" else self.agent.copy()
        goal = self.goal if self.bug == "shared goal array" else self.goal.copy()
        if self.bug == "ordered dict in another order":
            return OrderedDict(key=self.has_key, goal=goal, agent=agent)
        return {"agent": agent, "goal": goal, "key": int(self.has_key)}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.np_random.integers(0, 2, 2)
        self.turn = 0
        if self.bug != "key stays picked up":
            self.has_key = False
        if self.bug != "visit counts never cleared":
            self.visits[:] = 0
        if self.bug != "doors shuffled in place":
            self.doors.sort()
        self.np_random.shuffle(self.doors)
        return self._obs(), {}

    def step(self, action):
        self.turn += 1
        dice = random if self.bug == "slips by the random module" else self.np_random
        if dice.random() < 0.02:
            action = int(4 * dice.random())
        wanted = self.agent + MOVES[action]
        target = np.clip(wanted, 0, 6 if self.bug == "walks off the far edge" else 5)
        if self.bug != "moves a temporary":
            self.agent[:] = target
        if self.agent.tolist() == self.doors[0]:
            self.has_key = True
        self.visits[tuple(self.agent)] += 1
        reward = 0.01 / self.visits[tuple(self.agent)]
        if self.bug == "no reward when bumping" and (wanted != target).any():
            reward = None
        won = bool((self.agent == self.goal).all())
        if won and self.bug == "early return on a win":
            return self._obs(), 1.0, True, {}
        info = "You win" if won and self.bug == "win message as info" else {}
        if self.bug == "goal test is elementwise":
            won = self.agent == self.goal
        return self._obs(), reward, won, self.turn >= 120, info


class Snake(gym.Env):
    bugs = {
        "game over screen is float": "obs-dtype-mismatch",
        "canvas cleared and redrawn": "aliased-observation",
        "transposed view of the canvas": "aliased-observation",
        "food respawns from np.random": "seed-ignored",
        "head drawn after leaving": "step-raises",
        "first frame has no channel": "obs-shape-mismatch",
        "heading kept": "state-leaks-across-reset",
        "None when dead": "obs-shape-mismatch",
    }
    quirks = ("best score in info", "flipped view of a new canvas")

    def __init__(self, bug=None):
        self.bug = bug
        self.observation_space = spaces.Box(0, 255, (40, 40, 1), np.uint8)
        self.action_space = spaces.Discrete(3, start=-1)
        self.canvas = np.zeros((40, 40, 1), np.uint8)
        self.heading = self.best = 0

    def draw(self):
        if self.bug not in ("canvas cleared and redrawn", "transposed view of the canvas"):
            self.canvas = np.empty_like(self.canvas)
        self.canvas.fill(0)
        for (row, column), shade in [(self.food, 120), *((cell, 255) for cell in self.body)]:
            self.canvas[4 * row : 4 * row + 4, 4 * column : 4 * column + 4] = shade
        if self.bug == "transposed view of the canvas":
            return self.canvas.transpose(1, 0, 2)
        return self.canvas[::-1] if self.bug == "flipped view of a new canvas" else self.canvas

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.body, self.age = [(5, 5)], 0
        self.food = tuple(self.np_random.integers(10, size=2))
        if self.bug != "heading kept":
            self.heading = 0
        frame = self.draw()
        return frame[..., 0] if self.bug == "first frame has no channel" else frame, {}

    def step(self, action):
        self.age += 1
        self.heading = (self.heading + action) % 4
        head = tuple(a + b for a, b in zip(self.body[0], MOVES[self.heading], strict=True))
        if self.bug == "head drawn after leaving":
            np.zeros((10, 10))[head] = 1
        if not all(0 <= x < 10 for x in head) or head in self.body:
            endings = {"game over screen is float": np.zeros((40, 40, 1)), "None when dead": None}
            return endings.get(self.bug, self.draw()), -1, True, False, {}
        ate = head == self.food
        self.body = [head] + (self.body if ate else self.body[:-1])
        if ate:
            careless = self.bug == "food respawns from np.random"
            self.food = tuple(
                (np.random.randint if careless else self.np_random.integers)(0, 10, 2)
            )
        self.best = max(self.best, len(self.body))
        info = {"best": self.best} if self.bug == "best score in info" else {}
        return self.draw(), int(ate), False, self.age == 200, info


class Cards(gym.Env):
    bugs = {
        "bust total exceeds the space": "obs-out-of-bounds",
        "shoe not refilled": "state-leaks-across-reset",
        "own Random never seeded": "seed-ignored",
        "hand is the live list": "aliased-observation",
        "done is a card or None": "done-not-bool",
        "reset has no info": "old-gym-api",
        "a reward for each player": "reward-not-scalar",
    }
    quirks = ("own Random seeded properly",)

    def __init__(self, bug=None):
        self.bug = bug
        totals = 22 if bug == "bust total exceeds the space" else 32
        cards = spaces.MultiDiscrete([11] * 3)
        self.observation_space = spaces.Tuple((spaces.Discrete(totals), cards))
        self.action_space = spaces.Discrete(2)
        self.shoe, self.dealer = [], random.Random()

    def deal(self):
        if not self.shoe:
            self.shoe = [min(rank, 10) for rank in range(1, 14)] * 4
            own = self.bug in ("own Random never seeded", "own Random seeded properly")
            (self.dealer if own else self.np_random).shuffle(self.shoe)
        card = self.shoe.pop()
        self.total += card
        self.latest[:] = [*self.latest[1:], card]
        return card

    def look(self):
        return self.total, self.latest if self.bug == "hand is the live list" else np.array(
            self.latest
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and self.bug == "own Random seeded properly":
            self.dealer = random.Random(seed)
        if self.bug != "shoe not refilled":
            self.shoe = []
        self.total, self.latest = 0, [0, 0, 0]
        self.deal()
        return self.look() if self.bug == "reset has no info" else (self.look(), {})

    def step(self, action):
        card = self.deal() if action else None
        done = self.total > 21 or not action
        reward = 0.0 if not done else 1.0 if 17 <= self.total <= 21 else -1.0
        if done and self.bug == "a reward for each player":
            reward = (reward, -reward)
        if self.bug == "done is a card or None":
            done = not action or (self.total > 21 and card)
        return self.look(), reward, done, False, {}


TASKS = (Maze, Snake, Cards)
