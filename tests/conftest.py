import os

# Tests run side by side, and torch's extra threads would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
