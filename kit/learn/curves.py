"""Learning curves: made from the episodes of a run, saved and loaded as JSON."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "rl-clinic-curves"
FORMAT_VERSION = 1
POINTS = 40
FINAL_FRACTION = 0.15
MAX_FILE_BYTES = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """The undiscounted episode returns of one training run.

    Attributes:
        steps: ``[points]``, env steps per seed. They start once every seed has ended an episode.
        returns: ``[seeds, points]``, the mean return of the episodes that ended since the point
            before, or that point's value if none did.
        final: ``[seeds]``, the mean return of the episodes that end in the last 15% of the steps,
            or the last of ``returns`` if none does.
        seeds: the seed of each row.
        settings: the algorithm's settings; a part that was passed in appears by name.
    """

    steps: np.ndarray
    returns: np.ndarray
    final: np.ndarray
    seeds: tuple[int, ...]
    algo: str = ""
    device: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    _make_policy: Callable[[int], Any] | None = None

    def __repr__(self) -> str:
        finals = np.array2string(self.final, precision=3, separator=", ")
        return f"<Curves: {self.algo}, {self.steps[-1]:,} steps on {self.device}, final {finals}>"

    def policy(self, row: int = 0) -> Any:
        """The agent of ``seeds[row]``, without exploration: ``action = policy(obs)``."""
        if self._make_policy is None:
            raise ValueError("Saved curves hold no weights. Call kit.train again for a policy.")
        if not 0 <= row < len(self.seeds):
            raise IndexError(f"row is {row}; give a number from 0 to {len(self.seeds) - 1}.")
        return self._make_policy(row)

    def as_json(self) -> dict[str, Any]:
        """The numbers as plain lists, with ``None`` where no episode ended."""
        return {
            "seeds": list(self.seeds),
            "steps": self.steps.tolist(),
            "returns": np.where(np.isnan(self.returns), None, self.returns).tolist(),  # type: ignore[call-overload]
            "final": [None if np.isnan(value) else value for value in self.final.tolist()],
        }

    def save(self, path: str | Path) -> None:
        """Write the curves, without the trained weights, as JSON."""
        about = {"algo": self.algo, "device": self.device, "settings": self.settings}
        stored = {"format": FORMAT, "version": FORMAT_VERSION, **about, **self.as_json()}
        Path(path).write_text(json.dumps(stored) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> "Curves":
        """Read a file that `save` wrote, of at most 50 MB."""
        not_curves = f"{path} is not a file that Curves.save wrote"
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{not_curves}: it is over {MAX_FILE_BYTES // 10**6} MB.")
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']!r}")
            if stored["version"] <= FORMAT_VERSION:
                seeds, steps = tuple(stored["seeds"]), np.array(stored["steps"], int)
                return cls(
                    steps,
                    np.array(stored["returns"], float).reshape(len(seeds), len(steps)),
                    np.array(stored["final"], float).reshape(len(seeds)),
                    seeds,
                    **{key: stored[key] for key in ("algo", "device", "settings")},
                )
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{not_curves}, or it is damaged: {error!r}.") from error
        raise ValueError(
            f"{path} has format version {stored['version']}, but this release reads up to "
            f"{FORMAT_VERSION}. Upgrade rl-clinic."
        )


class EpisodeLog:
    """Every finished episode of ``S`` seeds with ``E`` envs each."""

    def __init__(self, seeds: int, envs: int) -> None:
        self._running = np.zeros((seeds, envs))
        self._steps: list[int] = []
        self._rows: list[int] = []
        self._returns: list[float] = []

    def record(self, step: int, reward: np.ndarray, ended: np.ndarray) -> None:
        """Add one step's rewards and episode ends, ``[S, E]`` each."""
        self._running += reward
        rows, envs = ended.nonzero()
        if len(rows):
            self._steps += [step] * len(rows)
            self._rows += rows.tolist()
            self._returns += self._running[rows, envs].tolist()
            self._running[rows, envs] = 0

    def curve(self, budget: int, done: int) -> tuple[np.ndarray, np.ndarray]:
        """`Curves.steps` and `Curves.returns` after ``done`` of ``budget`` steps."""
        edges = np.unique(np.linspace(0, budget, POINTS + 1).round().astype(int))
        edges = edges[edges <= max(done, edges[1])]
        means = self.means(edges, last_is_open=done >= budget)
        for point in range(1, means.shape[1]):
            empty = np.isnan(means[:, point])
            means[empty, point] = means[empty, point - 1]
        start = np.isfinite(means).all(0).argmax()
        return edges[1:][start:], means[:, start:]

    def final(self, done: int) -> np.ndarray:
        """``[S]``, the mean over the last steps; NaN for a seed that ended no episode in them."""
        return self.means(np.array([done * (1 - FINAL_FRACTION), done]), last_is_open=True)[:, 0]

    def means(self, edges: np.ndarray, last_is_open: bool) -> np.ndarray:
        """``[S, len(edges) - 1]``, each seed's mean return between one edge and the next."""
        steps = np.minimum(self._steps, edges[-1] if last_is_open else np.inf)
        cell = np.array(self._rows, int), np.searchsorted(edges, steps)
        totals, counts = np.zeros((2, len(self._running), len(edges) + 1))
        np.add.at(totals, cell, self._returns)
        np.add.at(counts, cell, 1)
        return (totals / np.where(counts, counts, np.nan))[:, 1:-1]
