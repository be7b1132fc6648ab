"""The lessons' small tasks."""
