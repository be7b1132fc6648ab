"""Chop the rollouts in a JSON file with RLlib's own function."""

import json
import sys
from pathlib import Path

from ray.rllib.policy.rnn_sequencing import chop_into_sequences

results = []
for inputs in json.loads(Path(sys.argv[1]).read_text()):
    features, states, seq_lens = chop_into_sequences(**inputs, dynamic_max=False)
    results.append(
        {
            "features": [column.tolist() for column in features],
            "states": [column.tolist() for column in states],
            "seq_lens": seq_lens.tolist(),
        }
    )
print(json.dumps(results))
