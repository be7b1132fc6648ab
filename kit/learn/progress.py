"""The progress bar of a training run."""

from tqdm.auto import tqdm


def progress_bar(label: str, steps: int, shown: bool) -> tqdm:
    """A widget in a notebook, text in a terminal; either goes away when training ends."""
    return tqdm(
        total=steps, desc=label, unit=" steps", unit_scale=True, leave=False, disable=not shown
    )
