"""The flat form of an action space, and the way back from it."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from kit.wrappers.arrays import (
    ARRAY_SPACES,
    CHOICE_SPACES,
    ActionReader,
    as_sampled,
    bounds,
    choice_counts,
)
from kit.wrappers.nesting import assemble, leaves


class FlatActions:
    """Maps every action of the flat ``space`` to one of the original space.

    Choices stay choices, counted from 0, and numbers stay numbers. Only a mix of both needs an
    encoding: a Box laid out as by ``gymnasium.spaces.flatten``, where the highest score wins.
    """

    def __init__(self, original: Space) -> None:
        parts = leaves(original)
        if not parts or not all(isinstance(part, ARRAY_SPACES) for part in parts):
            raise TypeError(
                "FlattenAction needs gymnasium's Discrete, MultiDiscrete, MultiBinary or Box "
                f"actions, or a Dict or Tuple of one or more of them, not {original}."
            )
        self._original = original
        self._parts = [ActionReader(part) for part in parts]
        self._all_choices = all(isinstance(part, CHOICE_SPACES) for part in parts)
        self.space: Any
        if self._all_choices:
            counts = [choice_counts(part) for part in parts]
            widths = [len(part) for part in counts]
            self.space = _choice_space(original, np.concatenate(counts))
        else:
            lows, highs = zip(*map(_box_bounds, parts), strict=True)
            widths = [len(low) for low in lows]
            dtype = _box_dtype(parts)
            low, high = np.concatenate(lows).astype(dtype), np.concatenate(highs).astype(dtype)
            self.space = spaces.Box(low, high, dtype=dtype.type)
        ends = np.cumsum(widths).tolist()
        self._slices = [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]
        self._reader = ActionReader(self.space)

    def restore(self, actions: Any, batch: tuple[int, ...] = ()) -> Any:
        """Turn ``[*batch, *space.shape]`` into the original's form, with the same batch axes."""
        flat = self._reader.read(actions, batch).reshape(*batch, -1)
        values = []
        for part, columns in zip(self._parts, self._slices, strict=True):
            value = self._restore_part(part, flat[..., columns]).reshape(batch + part.space.shape)
            values.append(as_sampled(part.space, part.cast(value)))
        return assemble(self._original, iter(values))

    def _restore_part(self, part: ActionReader, flat: np.ndarray) -> np.ndarray:
        if self._all_choices:
            return flat + part.low.ravel()
        if isinstance(part.space, spaces.Box):
            return flat
        if isinstance(part.space, spaces.MultiBinary):
            return flat > 0.5
        groups = np.split(flat, np.cumsum(choice_counts(part.space))[:-1], axis=-1)
        return np.stack([scores.argmax(-1) for scores in groups], axis=-1) + part.low.ravel()


def _choice_space(original: Space, counts: np.ndarray) -> Space:
    if isinstance(original, spaces.Discrete):
        return spaces.Discrete(int(counts[0]))
    if isinstance(original, spaces.MultiBinary):
        return spaces.MultiBinary(len(counts))
    return spaces.MultiDiscrete(counts)


def _box_bounds(part: Space) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
        width = choice_counts(part).sum()
        return np.zeros(width, np.float32), np.ones(width, np.float32)
    low, high = bounds(part)
    return low.ravel(), high.ravel()


def _box_dtype(parts: list[Any]) -> np.dtype:
    dtypes = [part.dtype if isinstance(part, spaces.Box) else np.float32 for part in parts]
    return np.result_type(*dtypes)
