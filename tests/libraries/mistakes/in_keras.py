"""Mistakes in agents written with Keras, on TensorFlow or on JAX, and with Flax."""

import os
from importlib.util import find_spec

import numpy as np
from my_env import zeros
from recorder import record

ON_JAX = find_spec("jax") is not None
if ON_JAX:
    os.environ["KERAS_BACKEND"] = "jax"
    import keras
else:
    from tensorflow import keras
layers = keras.layers


def mlp(*shape):
    return keras.Sequential([keras.Input(shape), layers.Dense(24), layers.Dense(2)])


def cnn(*shape):
    stages = layers.Conv2D(8, 8, 4), layers.Conv2D(8, 4, 2), layers.Flatten(), layers.Dense(2)
    return keras.Sequential([keras.Input(shape), *stages])


def act(model, state):
    return model.predict(state, verbose=0)


def call(model, *inputs, **arguments):
    return model(*inputs, **arguments)


def resume(model, saved):
    model.set_weights(saved.get_weights())


def join(state, action):
    return layers.Concatenate()([state, action])


record("missing-batch-dim", "vector", act, mlp(4), zeros(4))
record("missing-batch-dim", "vector, called", call, mlp(8), zeros(8))
record("missing-batch-dim", "image", act, cnn(84, 84, 4), zeros(84, 84, 4))
record("policy-space-mismatch", "other env", act, mlp(4), zeros(1, 6))
record("obs-not-flat", "grid", act, mlp(20), zeros(1, 4, 5))
record("discrete-obs-encoding", "index", act, mlp(16), zeros(1, 1))
record("image-layout", "channels first", act, cnn(84, 84, 4), zeros(1, 4, 84, 84))
record("image-layout", "no channels", cnn, 84, 84)
record("image-layout", "small", cnn, 10, 10, 1)
record("conv-output-size", "larger image", call, cnn(84, 84, 4), zeros(1, 96, 96, 4))
record("dict-obs-unsupported", "array of dicts", act, mlp(4), np.array([{"a": 1}]))
record("old-gym-api", "pair", act, mlp(4), np.array([[zeros(4), {}]], object))
record("critic-action-concat", "extra axis", join, keras.Input((3,)), keras.Input((1, 1)))
record(
    "recurrent-state-shape",
    "width",
    call,
    layers.LSTM(8),
    zeros(2, 5, 3),
    initial_state=[keras.Input((4,))] * 2,
)
record("checkpoint-space-mismatch", "other env", resume, mlp(4), mlp(9))

if ON_JAX:
    import flax.linen
    import jax

    dense = flax.linen.Dense(16)
    weights = dense.init(jax.random.key(0), zeros(1, 5))
    record("policy-space-mismatch", "flax", call, dense.apply, weights, zeros(1, 7))
    record("obs-not-flat", "jax", call, jax.numpy.dot, zeros(3, 4), zeros(12, 32))
    record("obs-shape-mismatch", "jax, stack", call, jax.numpy.stack, [zeros(3), zeros(4)])
    record("obs-shape-mismatch", "jax, set", call, jax.numpy.zeros((9, 4)).at[0].set, zeros(5))
