import torch


def with_action(inputs, action):
    result = inputs
    result["obs"] = torch.cat([inputs["obs"], action], dim=-1)
    return result


def burn_in_loss(errors, seq_lens, burn_in):
    t = torch.arange(errors.shape[1])
    return errors[(t >= burn_in) & (t < seq_lens[:, None])].square().mean()
