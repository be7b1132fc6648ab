"""Fixtures for the tests that run real RL libraries, each in an environment of its own."""

import json
from functools import cache

import pytest


@pytest.fixture(scope="session")
def built():
    """``built(environment)`` installs it if need be, asking the index once for what is newest."""
    return cache(lambda environment: environment.build())


@pytest.fixture(scope="session")
def run_in(built):
    """``run_in(environment, script, *args)`` returns the JSON on the last line that it prints."""

    def run(environment, *words, **options):
        done = built(environment).run(*words, **options)
        assert done.returncode == 0, f"{done.stdout[-2000:]}\n{done.stderr[-6000:]}"
        return json.loads(done.stdout.splitlines()[-1])

    return run
