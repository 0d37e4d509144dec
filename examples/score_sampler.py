"""Scores NumPyro's NUTS against gridprop's exact posterior; see docs/samplers.md.

Needs numpyro, and gridprop on the PATH.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import TypeAlias

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpy.typing import NDArray
from numpyro.infer import MCMC, NUTS

Floats: TypeAlias = NDArray[np.float64]
TABLE = Path(__file__).with_name("teacher.csv")
FINE_GRID = "-5:0.125:5"
CHAINS = 5


def logits(weights: jax.Array, x: Floats) -> jax.Array:
    """The skip network."""
    w1, w2, w3, w4 = weights
    return w3 * x[:, 0] + w4 * jax.nn.sigmoid(w1 * x[:, 0] + w2 * x[:, 1])


def model(x: Floats, targets: Floats) -> None:
    weights = numpyro.sample("weights", dist.Normal(0.0, 1.0).expand([4]).to_event(1))
    numpyro.sample("targets", dist.Bernoulli(logits=logits(jax.numpy.asarray(weights), x)), obs=targets)


def exact_predictions(grid: str, probes: Floats) -> Floats:
    """The Bayes prediction at each probe, under the standard normal prior restricted to the grid."""
    with tempfile.TemporaryDirectory() as folder:
        rows, result = Path(folder, "probes.csv"), Path(folder, "predictions.csv")
        # Test rows need a label, which has no effect on their predictions.
        np.savetxt(rows, np.c_[probes, np.zeros(len(probes))], delimiter=",", header="x1,x2,label", comments="")
        flags = ["--prior", "normal:1", "--grid", grid, "--test", str(rows), "--predictions", str(result), "--quiet"]
        subprocess.run(["gridprop", "posterior", str(TABLE), *flags], check=True, stdout=subprocess.DEVNULL)
        return np.asarray(np.genfromtxt(result, delimiter=",", names=True)["bayes"], dtype=np.float64)


def sampled_predictions(draws: int, table: Floats, probes: Floats) -> list[Floats]:
    """The mean prediction of each of several independent chains."""
    chains = MCMC(
        NUTS(model), num_warmup=500, num_samples=draws, num_chains=CHAINS, chain_method="vectorized", progress_bar=False
    )
    chains.run(jax.random.key(0), table[:, :2], table[:, 2])
    predict = jax.vmap(lambda weights: jax.nn.sigmoid(logits(weights, probes)))
    weights = chains.get_samples(group_by_chain=True)["weights"]
    return [np.asarray(predict(chain).mean(axis=0), dtype=np.float64) for chain in weights]


def total_variation(p: Floats, q: Floats) -> float:
    """Between two Bernoulli predictions it is |p - q|; this is its mean over the probes."""
    return float(np.abs(p - q).mean())


def main() -> None:
    table = np.loadtxt(TABLE, delimiter=",", skiprows=1)
    probes = np.random.default_rng(0).normal(0.0, 2.0, (200, 2))
    exact = exact_predictions(FINE_GRID, probes)
    print(f"Total variation from the posterior on {FINE_GRID}")
    for grid in ["-1:0.25:1", "-5:1:5", "-5:0.5:5", "-5:0.25:5", "-6:0.1:6"]:
        print(f"  grid {grid:<14} {total_variation(exact_predictions(grid, probes), exact):.5f}")
    for draws in [100, 1_000, 10_000]:
        distances = [total_variation(chain, exact) for chain in sampled_predictions(draws, table, probes)]
        print(f"  NUTS, {draws:>6} draws  {np.mean(distances):.5f} ± {np.std(distances, ddof=1) / CHAINS**0.5:.5f}")


if __name__ == "__main__":
    main()
