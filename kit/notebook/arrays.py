"""Read arrays and tensors for display."""

from typing import Any

import numpy as np


def as_array(values: Any) -> np.ndarray:
    """Return a numpy copy of a list, an array, or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    return np.array(values)


def as_table(values: np.ndarray) -> np.ndarray:
    """Return an array with two axes: the last stays, and the others become rows."""
    values = np.atleast_2d(values)
    return values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])


def short_number(value: Any) -> str:
    """Write an entry in a few characters."""
    if isinstance(value, float | np.floating):
        # Adding zero turns -0.0 into 0.0.
        return f"{round(float(value), 3) + 0.0:.4g}"
    return str(value)
