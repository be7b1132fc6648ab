"""Fixes on the env side."""
