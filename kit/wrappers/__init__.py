"""Fixes on the env side. `kit.wrappers.vector` has the action wrappers for vector envs."""

from kit.wrappers import vector
from kit.wrappers.single import ActionStack, DelayAction, FlattenAction

__all__ = ["ActionStack", "DelayAction", "FlattenAction", "vector"]
