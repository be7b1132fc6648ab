"""Causes, env probing, library rules and traceback explanations."""
