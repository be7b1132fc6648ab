import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from kit.nn import Encoder, to_tensor

GRID = spaces.Dict(
    [("target", spaces.Box(0, 2, (2,), int)), ("agent", spaces.Box(0, 2, (2,), int))]
)
SPACES = [
    spaces.Box(-1, 1, ()),
    spaces.Box(-1, 1, (1, 72)),
    spaces.Box(0, 255, (9, 12, 3), np.uint8),
    spaces.Discrete(4, start=-2),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-1, 5]]),
    spaces.MultiBinary((2, 3)),
    spaces.Text(5),
    spaces.OneOf([spaces.Discrete(3), spaces.Box(0, 1, (2,))]),
    spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]),
    GRID,
    spaces.Dict(a=spaces.Tuple([spaces.Discrete(3), GRID]), b=spaces.Box(0, 1, (2, 2))),
]


def samples(space, count):
    space.seed(0)
    items = [space.sample() for _ in range(count)]
    return items, np.stack([spaces.flatten(space, item) for item in items]).astype(np.float32)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_it_equals_gymnasiums_flatten_alone_batched_and_listed(space):
    items, expected = samples(space, 6)
    batch = concatenate(space, items, create_empty_array(space, 6))
    assert np.array_equal(to_tensor(items[0], space), expected[0])
    assert np.array_equal(to_tensor(batch, space), expected)
    assert np.array_equal(to_tensor(items, space), expected)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_device_and_dtype(space):
    flat = to_tensor(space.sample(), space, device="meta", dtype=torch.float64)
    assert (flat.device.type, flat.dtype) == ("meta", torch.float64)


def test_the_space_orders_the_keys_of_any_mapping_with_batch_and_time_axes():
    class Record:
        def keys(self):
            return ["agent", "target"]

        def __getitem__(self, key):
            return torch.full((5, 7, 2), {"agent": 1, "target": 2}[key])

    flat = to_tensor(Record(), GRID)
    assert flat.shape == (5, 7, 4)
    assert flat[3, 4].tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize("make", [np.zeros, torch.zeros])
def test_the_result_is_a_copy(make):
    obs = make(3, dtype=np.float32 if make is np.zeros else torch.float32)
    to_tensor(obs, spaces.Box(0, 1, (3,))).add_(1)
    assert obs.sum() == 0


@pytest.mark.parametrize(
    ("obs", "space", "message"),
    [
        (np.zeros(72), spaces.Box(0, 1, (1, 72)), r"shape \(72,\).*\(1, 72\)"),
        (0, spaces.Discrete(3, start=1), "not all of them in Discrete"),
        ({"agent": np.zeros(2)}, GRID, "also needs 'target'"),
        ({"agent": np.zeros((3, 2)), "target": np.zeros(2)}, GRID, "same batch axes"),
        (np.zeros(4), GRID, "its space is a Dict"),
        ({"a": 1}, spaces.Discrete(2), "is a mapping"),
        ((1,), spaces.Sequence(spaces.Discrete(2)), "fixed size"),
    ],
)
def test_a_mismatch_is_named(obs, space, message):
    with pytest.raises((TypeError, ValueError), match=message):
        to_tensor(obs, space)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_the_encoder_treats_each_observation_of_a_batch_alone(space):
    encoder, (items, _) = Encoder(space, 16), samples(space, 3)
    torch.testing.assert_close(encoder(items), torch.stack([encoder(item) for item in items]))
    assert encoder.to("meta")(items).shape == (3, 16)


def test_the_encoder_reads_either_channel_order_and_scales_bytes():
    last = Encoder(spaces.Box(0, 255, (20, 30, 3), np.uint8), 8)
    first = Encoder(spaces.Box(0, 1, (3, 20, 30)), 8)
    first.load_state_dict(last.state_dict())
    images = np.random.default_rng(0).integers(256, size=(2, 5, 20, 30, 3), dtype=np.uint8)
    assert any(isinstance(module, torch.nn.Conv2d) for module in last.modules())
    torch.testing.assert_close(last(images), first(np.moveaxis(images, -1, -3) / 255))
