"""Train the arms of a comparison, side by side where there are cores."""

import os
from concurrent.futures import FIRST_EXCEPTION, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
import torch
from joblib.externals import loky
from joblib.externals.loky.backend.reduction import dumps

from kit.learn.curves import Curves
from kit.learn.devices import devices_used
from kit.learn.progress import progress_bar
from kit.learn.training import train

MAX_WORKERS = 8
# A worker takes seconds to import torch. Below this many steps over all seeds, PPO is done sooner.
PPO_STEPS_WORTH_A_WORKER = 300_000
STEPS_WORTH_A_WORKER = 20_000
POLL_SECONDS = 0.2

Call = dict[str, Any]
"""The arguments of `train`, with ``seeds`` as a list."""


def train_arms(calls: dict[str, Call], progress: bool) -> dict[str, Curves]:
    """Run `train` for each label. The curves are the same however many cores there are."""
    workers = min(len(calls), joblib.cpu_count(only_physical_cores=False), MAX_WORKERS)
    if workers > 1 and all(map(_suits_a_worker, calls.values())):
        return _train_in_workers(calls, workers, progress)
    return {label: train(**call, progress=progress) for label, call in calls.items()}


def _suits_a_worker(call: Call) -> bool:
    enough = PPO_STEPS_WORTH_A_WORKER if call["algo"] == "ppo" else STEPS_WORTH_A_WORKER
    on_cpu = call["device"] == "cpu" or not torch.cuda.is_available()
    if not on_cpu or "on_progress" in call or call["steps"] * len(call["seeds"]) < enough:
        return False
    try:
        dumps(call)
    except Exception:  # An env that holds a lock or a socket can still train in this process.
        return False
    return True


def _train_in_workers(calls: dict[str, Call], workers: int, progress: bool) -> dict[str, Curves]:
    """loky sends classes defined in a notebook by value, and its workers can be stopped."""
    total = sum(call["steps"] for call in calls.values())
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        progress_bar(f"{len(calls)} arms", total, progress) as bar,
    ):
        counters = Path(folder) / "steps"
        steps_done = np.memmap(counters, np.int64, "w+", shape=len(calls))
        pool = loky.ProcessPoolExecutor(workers)
        try:
            jobs = [
                pool.submit(_work, call, counters, slot, os.getpid())
                for slot, call in enumerate(calls.values())
            ]
            running = set(jobs)
            while running:
                finished, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                for job in finished:
                    job.result()
                bar.update(int(steps_done.sum()) - bar.n)
        finally:
            pool.shutdown(kill_workers=True)
    arms = {label: job.result() for label, job in zip(calls, jobs, strict=True)}
    devices_used.update(curves.device for curves in arms.values())
    return arms


def _work(call: Call, counters: Path, slot: int, parent: int) -> Curves:
    steps_done = np.memmap(counters, np.int64, "r+")

    def report(curves: Curves) -> None:
        if os.name == "posix" and os.getppid() != parent:
            os._exit(1)  # The kernel was killed, and nobody is left to stop this worker.
        steps_done[slot] = curves.steps[-1]

    return train(**call, progress=False, on_progress=report)
