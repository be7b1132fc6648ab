"""Run Stable-Baselines3's PPO on the probe envs. The last line printed is JSON."""

import json

from stable_baselines3 import PPO

import kit


def train(make_env, gamma):
    model = PPO("MlpPolicy", make_env(), gamma=gamma, n_steps=256, seed=0).learn(2048)
    return (
        lambda obs: model.policy.predict_values(model.policy.obs_to_tensor(obs)[0]),
        lambda obs: model.predict(obs, deterministic=True)[0],
    )


if __name__ == "__main__":
    reports = [kit.envs.run_probes(train, continuous=continuous) for continuous in (False, True)]
    print(json.dumps([report.failed for report in reports]))
