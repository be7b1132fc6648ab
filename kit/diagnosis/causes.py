"""The one catalogue of causes, shared by env checks, library rules, explanations and the docs.

Codes are stable: add new ones, never rename one.
"""

from dataclasses import dataclass

CONTRACT = "The env breaks its own contract"
LIBRARY = "A valid env does not suit the library"
MODEL = "The model or training code is wrong"


@dataclass(frozen=True)
class Cause:
    """One kind of fault. Backticks mark code in every text.

    Attributes:
        group: `CONTRACT`, `LIBRARY` or `MODEL`.
        fix: the general remedy, for when nothing is known of the reader's own numbers.
        confirm: a quick way to tell whether this is the fault.
        lesson: the notebook that teaches it.
    """

    code: str
    group: str
    meaning: str
    fix: str
    confirm: str
    lesson: str = "08_your_own_env"


_CAUSES = (
    Cause(
        "obs-shape-mismatch",
        CONTRACT,
        meaning="An observation has another shape, other keys or another structure than its space.",
        fix="Build the observation in one method that both `reset` and `step` call, and declare "
        "that shape in `observation_space`.",
        confirm="Compare `np.shape(obs)` with `env.observation_space.shape` after `reset`, after "
        "`step` and at an episode's end; `kit.diagnose(env)` does.",
    ),
    Cause(
        "obs-dtype-mismatch",
        CONTRACT,
        meaning="An observation has another dtype or type than its space.",
        fix="Return `np.array(obs, dtype=self.observation_space.dtype)`.",
        confirm="Compare `obs.dtype` with `env.observation_space.dtype`.",
    ),
    Cause(
        "obs-out-of-bounds",
        CONTRACT,
        meaning="An observation has values that its space does not allow.",
        fix="Widen the space to cover every value, the last of an episode included, or clip the "
        "observation into it.",
        confirm="Assert `env.observation_space.contains(obs)` at every step of a few episodes.",
    ),
    Cause(
        "obs-is-tensor",
        CONTRACT,
        meaning="An observation is a torch tensor, where libraries expect a numpy array.",
        fix="Return `obs.detach().cpu().numpy().copy()`, and leave conversion to the library.",
        confirm="Print `type(obs)`, for each key of a Dict.",
        lesson="05_tianshou_dict_batch",
    ),
    Cause(
        "aliased-observation",
        CONTRACT,
        meaning="The env changes an observation after handing it out, so stored ones change too.",
        fix="Return a copy: `obs.copy()` for an array, `copy.deepcopy(obs)` for a Dict.",
        confirm="Keep an observation and a deep copy of it, call `step` and `reset`, and compare.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "non-finite",
        CONTRACT,
        meaning="An observation or reward is NaN or infinite, or action bounds are infinite where "
        "they must be finite.",
        fix="Guard the division, logarithm, root or overflow that makes the value, and give the "
        "action space finite bounds.",
        confirm="Call `np.seterr(all='raise')` before stepping, and print `env.action_space`.",
    ),
    Cause(
        "reward-not-scalar",
        CONTRACT,
        meaning="The reward is not a single real number.",
        fix="Return `float(reward)`, after summing it if it has several parts.",
        confirm="Print `type(reward)` and `np.shape(reward)` on every branch of `step`.",
    ),
    Cause(
        "done-not-bool",
        CONTRACT,
        meaning="`terminated` or `truncated` is not a single boolean.",
        fix="Return `bool(terminated)` and `bool(truncated)`, after `np.any` if it is an array.",
        confirm="Print the types of the third and fourth values that `step` returns.",
    ),
    Cause(
        "info-not-dict",
        CONTRACT,
        meaning="`info` is not a dict.",
        fix="Return a dict as the last value of `reset` and `step`; `{}` will do.",
        confirm="Print the type of the last value that `reset` and `step` return.",
    ),
    Cause(
        "old-gym-api",
        CONTRACT,
        meaning="The env and its caller disagree on the old and new conventions of `reset` and "
        "`step`.",
        fix="Use the new ones on both sides: `obs, info = env.reset(seed=seed)` and "
        "`obs, reward, terminated, truncated, info = env.step(action)`.",
        confirm="Print `env.reset()`, which should be a pair, and `len(env.step(action))`, which "
        "should be 5.",
    ),
    Cause(
        "gym-gymnasium-mix",
        CONTRACT,
        meaning="A space or base class comes from `gym` where `gymnasium` is expected, or the "
        "reverse.",
        fix="Use one package everywhere: `import gymnasium as gym` and "
        "`from gymnasium import spaces`.",
        confirm="Print `type(env.observation_space)` and `type(env.unwrapped).__mro__`.",
    ),
    Cause(
        "seed-ignored",
        CONTRACT,
        meaning="The same seed and the same actions give different episodes.",
        fix="Begin `reset` with `super().reset(seed=seed)`, and draw every random number from "
        "`self.np_random`.",
        confirm="Call `env.reset(seed=0)` twice, take the same actions, and compare.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "state-leaks-across-reset",
        CONTRACT,
        meaning="An episode depends on the episodes played before it.",
        fix="In `reset`, rebuild everything that `step` changes: counters, queues, flags and "
        "arrays. Copy a stored initial state before using it.",
        confirm="Play the same seed and actions on a new env and on a used one, and compare.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "action-ignored",
        CONTRACT,
        meaning="The episode is the same whatever the actions.",
        fix="Follow `action` through `step`: look for a cast that rounds it to zero, a comparison "
        "that is never true, or a result that is never stored.",
        confirm="Play one seed with two different sequences of actions, and compare.",
    ),
    Cause(
        "action-mutated",
        CONTRACT,
        meaning="`step` changes the caller's action, so the agent learns from one it did not take.",
        fix="Begin `step` with `action = copy.deepcopy(action)`.",
        confirm="Copy an action, pass the original to `step`, and compare the two.",
    ),
    Cause(
        "step-raises",
        CONTRACT,
        meaning="The env raises, hangs or ends the process on a legal call.",
        fix="Handle every action in `action_space`, its bounds included, or declare a smaller "
        "space.",
        confirm="Step the env with `env.action_space.sample()` and no RL library.",
    ),
    Cause(
        "space-invalid",
        CONTRACT,
        meaning="`observation_space` or `action_space` is missing, or is not a usable space.",
        fix="Set both in `__init__`, to spaces from `gymnasium.spaces`.",
        confirm="Call `env.observation_space.sample()` and `env.action_space.sample()`.",
    ),
    Cause(
        "multi-agent-as-single",
        CONTRACT,
        meaning="A multi-agent env, or its spaces per agent, is used as a single-agent env.",
        fix="Use a multi-agent trainer, or present the agents as a vector env that shares one "
        "policy.",
        confirm="Look for `env.possible_agents`, and for rewards that come one per agent.",
        lesson="02_encoder_matmul",
    ),
    Cause(
        "vec-env-api",
        CONTRACT,
        meaning="A vector env is used as a single env, or a single env as a vector env.",
        fix="Give the library what it asks for, and vectorise once only. A vector env takes and "
        "returns batches; Stable-Baselines3's also keeps the old `reset` and `step`.",
        confirm="Print `type(env)` and `getattr(env, 'num_envs', None)`.",
    ),
    Cause(
        "action-not-flat",
        LIBRARY,
        meaning="The library needs an action space with exactly one axis.",
        fix="`env = kit.wrappers.FlattenAction(env)`",
        confirm="Print `env.action_space.shape`: it should hold one number.",
        lesson="01_action_reset_mismatch",
    ),
    Cause(
        "obs-not-flat",
        LIBRARY,
        meaning="The observation has other axes than the network was built for.",
        fix="`env = gymnasium.wrappers.FlattenObservation(env)`",
        confirm="Compare `env.observation_space.shape` with the first layer's input width.",
        lesson="02_encoder_matmul",
    ),
    Cause(
        "dict-obs-unsupported",
        LIBRARY,
        meaning="A Dict observation reaches code that expects one array.",
        fix="Choose a policy that takes a Dict, or use "
        "`env = gymnasium.wrappers.FlattenObservation(env)`.",
        confirm="Print `env.observation_space`, and the type of the network's input.",
        lesson="05_tianshou_dict_batch",
    ),
    Cause(
        "nested-or-tuple-space",
        LIBRARY,
        meaning="The library does not handle a Tuple space, or a Dict inside a Dict.",
        fix="Use one flat Dict of Boxes, or `env = gymnasium.wrappers.FlattenObservation(env)`.",
        confirm="Print both spaces. The `shape` of a Tuple or Dict is `None`.",
        lesson="06_action_stack",
    ),
    Cause(
        "discrete-obs-encoding",
        LIBRARY,
        meaning="A discrete observation reaches the network without being encoded.",
        fix="`env = gymnasium.wrappers.FlattenObservation(env)` makes it one-hot.",
        confirm="Look for Discrete or MultiDiscrete in `env.observation_space`.",
    ),
    Cause(
        "discrete-start",
        LIBRARY,
        meaning="The library counts from 0, whatever the space's `start`.",
        fix="Declare the space from 0 and shift inside the env, or use `kit.adapt(env, target)`.",
        confirm="Print the space's `start`, and the values that reach `step`.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "action-space-unsupported",
        LIBRARY,
        meaning="The algorithm cannot produce this kind of action.",
        fix="Choose an algorithm that can: DQN needs Discrete actions, SAC and TD3 need a Box, "
        "and PPO takes either.",
        confirm="Compare `env.action_space` with the spaces that the algorithm's docs list.",
    ),
    Cause(
        "action-dtype-mismatch",
        LIBRARY,
        meaning="The library's actions have another dtype than the action space.",
        fix="Declare continuous actions as a float32 Box, and whole numbers as Discrete or "
        "MultiDiscrete.",
        confirm="Compare `env.action_space.dtype` with the dtype of what reaches `step`.",
    ),
    Cause(
        "action-out-of-bounds",
        LIBRARY,
        meaning="The library sends actions that lie outside the space's bounds.",
        fix="Clip each action before the env sees it; `kit.adapt(env, target)` does.",
        confirm="Assert `self.action_space.contains(action)` in `step` while training.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "image-layout",
        LIBRARY,
        meaning="An image's channel order, size, number of axes or dtype does not suit the CNN.",
        fix="Declare uint8 images from 0 to 255, with a channel axis. Torch convolutions take "
        "`[B, C, H, W]`; most envs give `[H, W, C]`.",
        confirm="Compare the observation's shape and dtype with the first convolution's input.",
    ),
    Cause(
        "reserved-obs-key",
        LIBRARY,
        meaning="An observation key is also a name that the library uses for its own data.",
        fix="Rename the key, for instance `actions` to `action_stack`.",
        confirm="Look in `env.observation_space` for keys such as `actions` and `rewards`.",
        lesson="06_action_stack",
    ),
    Cause(
        "policy-space-mismatch",
        LIBRARY,
        meaning="The policy or model is set up for another input than this env gives.",
        fix="Size the model from `env.observation_space`, after all wrappers, and choose the "
        "policy class for that kind of space.",
        confirm="Print the model and `env.observation_space`, and compare their input sizes.",
        lesson="02_encoder_matmul",
    ),
    Cause(
        "action-shape-mismatch",
        MODEL,
        meaning="The action passed to `step` does not have the action space's shape.",
        fix="Remove the batch axis before `env.step`: `action[0]` for a Box, `int(action)` for a "
        "Discrete space.",
        confirm="Compare `np.shape(action)` with `env.action_space.shape` just before `step`.",
        lesson="01_action_reset_mismatch",
    ),
    Cause(
        "missing-batch-dim",
        MODEL,
        meaning="A single observation is passed where a batch is expected.",
        fix="Add the batch axis with `obs[None]`, and take `[0]` of the result.",
        confirm="Print the model's input shape: it should be `(B, *observation_space.shape)`.",
    ),
    Cause(
        "conv-output-size",
        MODEL,
        meaning="The layer after the convolutions is built for another size than they produce.",
        fix="Measure the size by passing one blank image through the convolutions, or use "
        "`torch.nn.LazyLinear`.",
        confirm="Compare the flattened output of the convolutions with that layer's `in_features`.",
        lesson="02_encoder_matmul",
    ),
    Cause(
        "critic-action-concat",
        MODEL,
        meaning="A critic gets the action twice, not at all, or with the wrong number of axes.",
        fix="Join observation and action once, inside the critic, into a new variable: "
        "`x = torch.cat([obs, action], dim=-1)`.",
        confirm="See whether the two widths in the error differ by the action's size.",
        lesson="03_rnnsac_concat",
    ),
    Cause(
        "recurrent-state-shape",
        MODEL,
        meaning="The recurrent state is missing, or has the wrong shape.",
        fix="Make a state for each batch size that you use. In torch it is "
        "`[layers, B, hidden]`, even with `batch_first=True`.",
        confirm="Print the shapes of the input and the state just before the recurrent layer.",
        lesson="03_rnnsac_concat",
    ),
    Cause(
        "sequence-chop",
        MODEL,
        meaning="A rollout is split or padded wrongly into batch and time.",
        fix="Chop once, into a new value, as `kit.sequences.chop` does.",
        confirm="Before chopping there are `sum(seq_lens)` rows, and afterwards "
        "`len(seq_lens) * max_seq_len`. Count yours on each pass.",
        lesson="04_impala_state_chop",
    ),
    Cause(
        "silent-broadcast",
        MODEL,
        meaning="Unequal shapes broadcast in a loss: `[B, 1]` against `[B]` gives `[B, B]`.",
        fix="Drop the extra axis with `.squeeze(-1)`.",
        confirm="Assert `prediction.shape == target.shape` before the loss.",
        lesson="07_silent_bugs",
    ),
    Cause(
        "checkpoint-space-mismatch",
        MODEL,
        meaning="A saved model was trained on other spaces than this env has.",
        fix="Build the env with the same settings and wrappers as in training, or train again.",
        confirm="Compare the saved spaces, or the first and last layers' shapes, with the env's.",
    ),
    Cause(
        "device-mismatch",
        MODEL,
        meaning="Tensors that meet in one operation are on different devices.",
        fix="Move inputs and states with `.to(device)`, and call `.cpu()` before `.numpy()`.",
        confirm="Compare `next(model.parameters()).device` with each input's `.device`.",
    ),
)

CAUSES: dict[str, Cause] = {cause.code: cause for cause in _CAUSES}
