"""The exercises' checkers, one module a lesson: ``check_NAME`` checks the stub called ``NAME``."""
