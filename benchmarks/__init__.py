"""Times Rankone beside its peers and its targets, and checks every answer. Linux only."""

import os
import sys

if sys.platform != "linux":
    sys.exit("The benchmarks need Linux, to pin processes to cores and to read their memory.")

# Read when NumPy is imported. Measurements are forked, and each is meant for one core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
