import numpy as np


def sequence_starts(episode_ids, agent_ids):
    return np.concatenate([[True], np.diff(episode_ids + agent_ids) != 0])


def unpad(padded, seq_lens):
    return padded[padded != 0]
