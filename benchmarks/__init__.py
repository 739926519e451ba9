"""Time tallynet beside its peers. `docs/benchmarks.md` has the method."""

import os

# Every program gets one thread. This must be set before NumPy loads.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[_name] = "1"
