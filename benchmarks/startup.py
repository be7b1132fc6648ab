"""How long the light commands take from start to end, beside importing Gymnasium alone.

python benchmarks/startup.py
"""

import statistics
import subprocess
import sys
import time

ROUNDS = 9
ERROR = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1024x72 and 1x512)"
COMMANDS = {
    "import gymnasium": ["-c", "import gymnasium"],
    "import kit": ["-c", "import kit"],
    "kit explain -": ["-m", "kit", "explain", "-"],
    "kit diagnose CartPole-v1": ["-m", "kit", "diagnose", "CartPole-v1"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    finished = subprocess.run(command, input=ERROR, capture_output=True, text=True)
    if finished.stderr or not (finished.stdout or finished.returncode == 0):
        sys.exit(f"{' '.join(command)} failed:\n{finished.stderr}")
    return time.perf_counter() - start


def main() -> None:
    # In turns, so that a busy moment slows every command alike.
    rounds = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(ROUNDS)]
    print(f"| Command | Median of {ROUNDS} |\n|---|---|")
    for name, times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        print(f"| `{name}` | {statistics.median(times):.2f} s |")


if __name__ == "__main__":
    main()
