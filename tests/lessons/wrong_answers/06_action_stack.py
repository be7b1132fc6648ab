import numpy as np


def waiting_actions(chosen, delay, noop):
    return ([noop] * delay + chosen)[-delay:]


def encode_stack(actions, space):
    return np.eye(space.n)[actions].flatten()
