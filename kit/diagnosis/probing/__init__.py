"""Play an env and hold it to its contract. `probe.Probe` is the way in."""
