def td_targets(rewards, next_values, terminated, truncated, gamma):
    return rewards + gamma * ~(terminated | truncated) * next_values[:, 0]


def real_steps(terminated, truncated):
    return ~(terminated | truncated)
