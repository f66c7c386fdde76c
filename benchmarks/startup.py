"""The whole command on Cora, beside importing the libraries, with a warm and with an empty cache of kernels.

python benchmarks/startup.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "suite"))
from problems import load


def seconds(command: list[object], repeats: int, **environment: str) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | environment)
        times.append(time.perf_counter() - start)
    return min(times)


with tempfile.TemporaryDirectory() as folder:
    cora = load("cora")
    classify = ["vicinal", "classify", *cora.write_tables(Path(folder), cora.known(0)), "--target", "label"]
    imports = seconds([sys.executable, "-c", "import numpy, scipy, sklearn, polars, numba"], 3)
    warm, cold = seconds(classify, 3), seconds(classify, 1, NUMBA_CACHE_DIR=folder)
print(
    f"Imports {imports:.2f} s; the command {warm:.2f} s ({warm / imports:.2f} times), or {cold:.1f} s on its first run"
)
