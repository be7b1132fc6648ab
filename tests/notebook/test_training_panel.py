from functools import partial

import gymnasium as gym
import pytest

from kit.notebook import animate_cartpoles, train_button, training_panel

cartpole = partial(gym.make, "CartPole-v1")


def make_panel(arms):
    opening = animate_cartpoles({"untrained": (cartpole, lambda obs: 0)})
    return train_button(arms, opening, delay=4, steps=4096, seeds=2, device="cpu")


def test_trains_with_the_sliders_values_while_the_curve_grows(monkeypatch):
    monkeypatch.setattr(training_panel, "REDRAW_SECONDS", 0)
    panel = make_panel(lambda delay, size: {f"arm {delay} {size}": cartpole})
    panel.delay.value, panel.stack_size.value = 2, 3
    plots = []
    panel.plot.observe(lambda change: plots.append(change.new), "value")

    panel.button.click()

    assert len(set(plots)) >= 3 and "arm 2 3 to step 4,096" in plots[-1]
    assert "image/gif" in panel.animation.value and "arm 2 3" in panel.animation.value
    assert not panel.button.disabled


@pytest.mark.parametrize(
    ("error", "shown"), [(KeyboardInterrupt(), "Stopped"), (ValueError("<odd>"), "&lt;odd&gt;")]
)
def test_stays_usable_when_training_stops(error, shown):
    def arms(delay, size):
        raise error

    panel = make_panel(arms)
    panel.button.click()

    assert shown in panel.status.value
    assert not panel.button.disabled


def test_the_opening_animation_stands_in():
    data, _ = make_panel(dict)._repr_mimebundle_()
    assert "image/gif" in data["text/html"] and "image/png" in data
