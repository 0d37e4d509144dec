"""Times reading a 100 MB numeric CSV, in turns with `pandas.read_csv`. Each run is a new process, timed from within.

gridprop's time also covers standardising the columns and laying them out for training.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROUNDS = 11
PANDAS = "import pandas, sys, time; t = time.monotonic(); pandas.read_csv(sys.argv[1]); print(time.monotonic() - t)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the gridprop executable")
    binary = parser.parse_args().binary.resolve()
    x = np.random.default_rng(0).standard_normal((520_000, 20))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pd.DataFrame(x).add_prefix("x").assign(y=(x[:, 0] > 0) * 1).to_csv(path, index=False, float_format="%.6f")
        train = ["train", str(path), "--hidden", "none", "--folds", "0", "--epochs", "0", "--json", "--quiet"]
        own, peer = [], []
        for _ in range(ROUNDS):
            own.append(json.loads(subprocess.check_output([binary, *train]))["seconds"]["read"])
            peer.append(float(subprocess.check_output([sys.executable, "-c", PANDAS, path])))
    ours, theirs = statistics.median(own), statistics.median(peer)
    print(f"gridprop {ours:.3f} s, pandas {pd.__version__} {theirs:.3f} s, ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
