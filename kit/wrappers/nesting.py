"""Walking Dict and Tuple spaces and their values, always in the space's order."""

from collections.abc import Iterator
from typing import Any

from gymnasium import Space, spaces

NESTED_SPACES = (spaces.Dict, spaces.Tuple)
Path = tuple[str | int, ...]


def children(space: Space) -> dict[Any, Space]:
    """Map each key or position of a Dict or Tuple to its space. Other spaces have none."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else {}


def leaves_by_path(space: Space, path: Path = ()) -> dict[Path, Any]:
    """Map the keys that lead to each innermost space to that space."""
    if not isinstance(space, NESTED_SPACES):
        return {path: space}
    found: dict[Path, Any] = {}
    for key, child in children(space).items():
        found.update(leaves_by_path(child, (*path, key)))
    return found


def leaves(space: Space) -> list[Any]:
    """List the innermost spaces."""
    return list(leaves_by_path(space).values())


def leaf_values(space: Space, value: Any) -> list[Any]:
    """List a value's parts, one for each of the `leaves`."""
    if not isinstance(space, NESTED_SPACES):
        return [value]
    parts = children(space).items()
    return [leaf for key, child in parts for leaf in leaf_values(child, value[key])]


def assemble(space: Space, values: Iterator[Any]) -> Any:
    """Nest one value per leaf as the space is nested: the reverse of `leaf_values`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, values) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space.spaces)
    return next(values)


def subscripts(path: Path) -> str:
    """Spell a path as Python does, such as ``["arm"][0]``."""
    return "".join(f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in path)
