"""Faulty and valid envs for checkers.py. All are the project's own, model-written and -labelled."""
