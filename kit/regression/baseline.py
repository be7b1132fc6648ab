"""Compare a run's final returns with an earlier run's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kit.learn.statistics import interquartile_mean
from kit.regression.summary import Change, Result, Summary, titled

# In pooled standard deviations between seeds. At two, five seeds a side and normal noise, about
# one unchanged arm in a hundred is flagged; at one, a run of twenty arms would seldom be green.
SPREAD = 2.0


def final_score(arm: dict[str, Any]) -> float | None:
    """The interquartile mean of an arm's final returns, if any seed has one."""
    finals = _finals(arm)
    return float(interquartile_mean(finals)) if finals else None


def find_changes(earlier: Summary, current: Summary) -> list[Change]:
    """One :class:`Change` for each arm that the current run trained."""
    earlier_results = {result.name: result for result in earlier.notebooks}
    changes = []
    for result in current.notebooks:
        old = earlier_results.get(result.name)
        old_arms = dict(_arms(old)) if old else {}
        for key, arm in _arms(result):
            place = (result.name, *key)
            if old is None or key not in old_arms:
                changes.append(Change(*place, "not in the earlier run"))
            elif _settings(old, old_arms[key]) != _settings(result, arm):
                changes.append(Change(*place, "run with other parameters or steps"))
            else:
                changes.append(_judge(place, _finals(old_arms[key]), _finals(arm)))
    return changes


def _arms(result: Result) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    for title, comparison in titled(result):
        for label, arm in comparison["arms"].items():
            yield (title, label), arm


def _settings(result: Result, arm: dict[str, Any]) -> tuple[dict[str, Any], list[float]]:
    """What must be equal for a fair comparison. A GPU should learn as well as a CPU."""
    return {"quick": False} | result.parameters | {"device": None}, arm["steps"][-1:]


def _finals(arm: dict[str, Any]) -> list[float]:
    return [value for value in arm["final"] if value is not None]


def _judge(place: tuple[str, str, str], before: list[float], after: list[float]) -> Change:
    if min(len(before), len(after)) < 2:
        return Change(*place, "too few seeds with a final return")
    old, new = float(interquartile_mean(before)), float(interquartile_mean(after))
    spread = SPREAD * float(np.sqrt((np.var(before, ddof=1) + np.var(after, ddof=1)) / 2))
    if abs(new - old) <= spread or np.isclose(old, new):
        verdict = "within the spread"
    else:
        verdict = "dropped" if new < old else "rose"
    return Change(*place, verdict, old, new, spread)
