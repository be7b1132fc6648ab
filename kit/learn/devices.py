"""Choose the device to train on."""

from time import perf_counter

import torch

from kit.nn.stacked import MLP

devices_used: set[str] = set()
"""The devices that this process has trained on, for the record of a regression run."""


def named_device(name: str | torch.device) -> torch.device:
    """The device called ``name``. One that is absent is an error, never a fall-back."""
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdigit()):
        raise ValueError(f"device is {name!r}; give 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device is {name!r}, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA GPUs. Use 'cpu' or 'auto', or install a CUDA build "
            "of torch on a machine with a GPU."
        )
    return torch.device(name)


def faster_device(seeds: int, rows: int, features: int, hidden: int) -> torch.device:
    """Race the CPU and the GPU, if there is one, on a network of the job's size.

    Small networks usually run faster on the CPU, where a call costs less than a kernel launch.
    """
    if not torch.cuda.is_available():
        return torch.device("cpu")
    candidates = torch.device("cpu"), torch.device("cuda")
    return min(candidates, key=lambda device: time_round(device, seeds, rows, features, hidden))


def time_round(device: torch.device, seeds: int, rows: int, features: int, hidden: int) -> float:
    """Seconds for four acting steps and a gradient over ``rows`` rows; the best of five."""
    network = MLP([torch.Generator()] * seeds, features, hidden, hidden).to(device)
    obs, batch = torch.ones(seeds, 16, features), torch.ones(seeds, rows, features, device=device)
    times = []
    for _ in range(5):
        start = perf_counter()
        network(batch).sum().backward()
        with torch.no_grad():
            for _ in range(4):
                network(obs.to(device)).cpu()
        times.append(perf_counter() - start)
    return min(times)
