from gymnasium.spaces import Box, flatdim


def action_width(space):
    return space.shape[-1] if isinstance(space, Box) else flatdim(space)


def restore_actions(flat, space):
    return flat[:, None]
