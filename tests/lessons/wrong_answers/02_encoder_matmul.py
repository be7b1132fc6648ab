def predict_matmul(shape, steps, sequences, width):
    return steps * sequences, shape[-1], shape[0], width


def flatten_observations(obs, space):
    return obs.flatten(1)
