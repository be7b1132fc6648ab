"""A run in words: for the terminal, and in Markdown for a CI job's summary."""

import re
from collections import Counter

from kit.regression.summary import Change, Result, Summary

COLUMNS = ["Notebook", "Status", "Time", "Peak memory", "Trained on"]
_MARKDOWN_SIGN = re.compile(r"[!-/:-@\[-`{-~]")
_MAX_MESSAGE = 400


def table_row(result: Result) -> list[str]:
    """A notebook's entries under :data:`COLUMNS`."""
    if result.status == "skipped":
        return [result.name, result.status, "", "", ""]
    time, memory = f"{result.seconds:.1f} s", f"{result.peak_memory_mb:.0f} MB"
    return [result.name, result.status, time, memory, result.device or ""]


def result_line(result: Result, width: int) -> str:
    """One line for a notebook, with its name padded to ``width``."""
    name, status, time, memory, device = table_row(result)
    status = status if status == "passed" else status.upper()
    reason = _shorten(str(result.failure or ""))
    return f"{status:<6}  {name:<{width}}  {time:>8}  {memory:>7}  {device:<4}  {reason}".rstrip()


def describe_drop(drop: Change) -> str:
    """Which arm fell, and by how much."""
    return (
        f"{drop.notebook}: {drop.title}: {drop.arm} fell from {drop.before:.4g} to "
        f"{drop.after:.4g}; the spread between seeds is {drop.spread:.3g}"
    )


def tally(summary: Summary) -> str:
    """How many notebooks ended in each way, and how the comparison came out."""
    counts = Counter(result.status for result in summary.notebooks)
    text = ", ".join(f"{count} {status}" for status, count in counts.items())
    if summary.changes is not None:
        judged = sum(change.spread is not None for change in summary.changes)
        text += f"; {judged} of {len(summary.changes)} arms could be compared with the earlier run"
        text += f", {len(summary.drops)} dropped"
    return text


def to_markdown(summary: Summary) -> str:
    """The text of ``summary.md``."""
    lines = [f"### kit run{' --quick' if summary.quick else ''}: {tally(summary)}", ""]
    lines += ["| " + " | ".join(COLUMNS) + " |", "|---" * len(COLUMNS) + "|"]
    lines += ["| " + " | ".join(map(_escape, table_row(r))) + " |" for r in summary.notebooks]
    problems = [f"{r.name}, {r.failure}" for r in summary.notebooks if r.failure]
    problems += map(describe_drop, summary.drops)
    return "\n".join([*lines, "", *(f"- {_escape(_shorten(text))}" for text in problems), ""])


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else text[:_MAX_MESSAGE] + "..."


def _escape(text: str) -> str:
    return _MARKDOWN_SIGN.sub(r"\\\g<0>", " ".join(text.split()))
