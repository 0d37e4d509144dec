"""Held-out log loss and time of `gridprop train` with no options, beside scikit-learn's defaults.

Row i is tested in fold i % 5; tables of over 2,000 rows use one fold. A table's ratio is gridprop's
log loss over the lowest of scikit-learn's two networks and logistic regression.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

BARE: dict[str, Any] = {"header": None, "na_values": "?", "skipinitialspace": True}
FILES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["banknote.csv", "haberman.csv", "ionosphere.csv", "iris.csv"], BARE),
    **dict.fromkeys(["processed.cleveland.data", "spambase.data", "adult.data"], BARE),
    **{name: {"sep": ";"} for name in ["winequality-red.csv", "bank.csv", "students.csv"]},
    "penguins.csv": {},
}
PEERS = {
    "mlp": MLPClassifier(random_state=0),
    "mlp early": MLPClassifier(early_stopping=True, random_state=0),
    "logistic": LogisticRegression(max_iter=1000),
}
# Each tool's log loss and seconds on one table.
Figures = dict[str, list[float]]


@dataclass(frozen=True)
class Table:
    name: str
    x: pd.DataFrame
    y: pd.Series

    def folds(self) -> list[np.ndarray]:
        """A mask of test rows for each fold."""
        rows = len(self.y)
        return [np.arange(rows) % 5 == k for k in (range(5) if rows <= 2000 else [4])]


def public_tables(folder: Path) -> Iterator[Table]:
    for name, options in FILES.items():
        x = pd.read_csv(folder / name, **options).add_prefix("x_")
        y = x.pop("x_species" if "x_species" in x else x.columns[-1])
        yield Table(name, x, y)


def bundled_tables() -> Iterator[Table]:
    """Tables that come with scikit-learn, or that it generates."""
    make = datasets.make_classification
    friedman = datasets.make_friedman1(1200, noise=1.0, random_state=0)
    diabetes = datasets.load_diabetes(return_X_y=True)
    arrays = {
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "diabetes": (diabetes[0], diabetes[1] > 140),
        "moons": datasets.make_moons(600, noise=0.25, random_state=0),
        "friedman": (friedman[0], friedman[1] > 14),
        "hastie": datasets.make_hastie_10_2(3000, random_state=0),
        "clusters": make(3000, 20, n_informative=8, n_classes=4, flip_y=0.03, random_state=0),
        "imbalanced": make(4000, 15, n_informative=5, weights=[0.95], random_state=1),
        "wide": make(200, 150, n_informative=6, n_clusters_per_class=1, random_state=2),
    }
    for name, (x, y) in arrays.items():
        yield Table(name, pd.DataFrame(x).add_prefix("x_"), pd.Series(y).astype(int))


def peer_fold(model: Any, table: Table, test: np.ndarray) -> tuple[float, float]:
    x, y = table.x, table.y
    numbers = list(x.select_dtypes("number"))
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), [c for c in x if c not in numbers]),
    )
    start = time.perf_counter()
    fitted = make_pipeline(encode, model).fit(x[~test], y[~test])
    seconds = time.perf_counter() - start
    return log_loss(y[test], fitted.predict_proba(x[test]), labels=fitted.classes_), seconds


def gridprop_fold(binary: Path, table: Table, test: np.ndarray) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("train.csv", ~test), ("test.csv", test)):
            table.x.assign(label=table.y)[rows].to_csv(Path(folder, name), index=False)
        command = [str(binary.resolve()), "train", "train.csv", "--test", "test.csv", "--json"]
        start = time.perf_counter()
        output = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
        return json.loads(output)["test"]["log_loss"], time.perf_counter() - start


def peer_figures(table: Table, cache: Path | None) -> Figures:
    saved: dict[str, Figures] = json.loads(cache.read_text()) if cache and cache.exists() else {}
    if table.name not in saved:
        saved[table.name] = {
            peer: np.mean([peer_fold(model, table, test) for test in table.folds()], 0).tolist()
            for peer, model in PEERS.items()
        }
        if cache:
            cache.write_text(json.dumps(saved))
    return saved[table.name]


def compare(tables: Iterator[Table], binary: Path, cache: Path | None) -> None:
    """Prints a Markdown table."""
    print("| Table | gridprop | MLP | MLP, early stopping | Logistic | Ratio | Seconds | MLP seconds |")
    print("|---" + "|--:" * 7 + "|")
    ratios, times = [], []
    for table in tables:
        peers = peer_figures(table, cache)
        loss, seconds = np.mean([gridprop_fold(binary, table, test) for test in table.folds()], 0)
        ratios.append(loss / min(figures[0] for figures in peers.values()))
        times.append(seconds / peers["mlp"][1])
        losses = [f"{value:.4f}" for value in (loss, *(figures[0] for figures in peers.values()))]
        cells = [table.name, *losses, f"{ratios[-1]:.2f}", f"{seconds:.2f}", f"{peers['mlp'][1]:.2f}"]
        print("|", " | ".join(cells), "|", flush=True)
    loss_ratio, time_ratio = map(statistics.geometric_mean, (ratios, times))
    print(f"\nGeometric means: log loss {loss_ratio:.3f} of the best peer's, time {time_ratio:.2f} of MLP's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the gridprop executable")
    parser.add_argument("data", type=Path, nargs="?", help="the public tables' folder; without it, scikit-learn's sets")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' figures between runs")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore")
    compare(public_tables(arguments.data) if arguments.data else bundled_tables(), arguments.binary, arguments.cache)


if __name__ == "__main__":
    main()
