"""Decorators that enter an env, or a function that makes one, with its label."""

FAULTY = {}
VALID = {}


def faulty(code):
    def enter(make):
        FAULTY[make.__name__] = code, make
        return make

    return enter


def valid(make):
    VALID[make.__name__] = make
    return make
