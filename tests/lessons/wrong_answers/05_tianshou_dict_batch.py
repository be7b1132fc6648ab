import math

import torch


def input_size(space):
    return math.prod(size for part in space.values() for size in part.shape)


def dict_to_tensor(obs, space):
    fields = [torch.as_tensor(obs[key], dtype=torch.float32) for key in sorted(obs)]
    return torch.cat([field.reshape(len(field), -1) for field in fields], dim=1)
