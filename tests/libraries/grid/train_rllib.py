"""RLlib's default modules and catalogs, driven as its connectors drive them. Ray never starts."""

import ray
import torch
import tree
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.algorithms.sac.torch.default_sac_torch_rl_module import DefaultSACTorchRLModule
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.spaces.space_utils import (
    batch,
    get_base_struct_from_space,
    unbatch,
    unsquash_action,
)
from ray.rllib.utils.torch_utils import convert_to_torch_tensor

MODULES = {"ppo": DefaultPPOTorchRLModule, "sac": DefaultSACTorchRLModule}


def tensors(rows):
    return convert_to_torch_tensor(batch(rows))


def train(algorithm, env):
    module = MODULES[algorithm](
        observation_space=env.observation_space,
        action_space=env.action_space,
        model_config={"fcnet_hiddens": [8], "twin_q": False},
    )
    structure = get_base_struct_from_space(env.action_space)
    observation, _ = env.reset(seed=0)
    rows = []
    for _ in range(24):
        with torch.no_grad():
            logits = module.forward_exploration(tensors([{"obs": observation}]))
        policy = module.get_exploration_action_dist_cls().from_logits(logits["action_dist_inputs"])
        (action,) = unbatch(convert_to_numpy(policy.sample()))
        following, _, ended, _, _ = env.step(unsquash_action(action, structure))
        rows.append({"obs": observation, "actions": action, "new_obs": following})
        observation = env.reset()[0] if ended else following

    data = tensors(rows[:4])
    if algorithm == "sac":
        module.make_target_networks()
    outputs = module.forward_train(data)
    if algorithm == "ppo":
        policy = module.get_train_action_dist_cls().from_logits(outputs["action_dist_inputs"])
        outputs = [policy.logp(data["actions"]), module.compute_values(data)]
    loss = sum(output.sum() for output in tree.flatten(outputs))
    loss.backward()
    assert torch.isfinite(loss)
    if ray.is_initialized():
        raise SystemExit("Ray was started.")
