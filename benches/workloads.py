"""The workloads of `gridprop bench` in other tools, each written the fastest way known to us."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from sklearn.neural_network import MLPClassifier

CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"
# Both would otherwise be free to multiply in TF32, which keeps 10 bits.
jax.config.update("jax_default_matmul_precision", "highest")
torch.set_float32_matmul_precision("highest")

Run = Callable[[], object]
# A peer's name, and what sets it up. The likeliest winners come first, in case time runs out.
Peers = Iterator[tuple[str, Callable[[], Run]]]


@functools.lru_cache(maxsize=1)
def table(rows: int, inputs: int, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, inputs), dtype=np.float32)
    scores = np.tanh(x @ rng.standard_normal((inputs, 8)) / inputs**0.5) @ rng.standard_normal((8, classes))
    return x, scores.argmax(1)


def finished(run: Run) -> Run:
    """Waits for the work that PyTorch queues on a GPU."""
    return (lambda: (run(), torch.cuda.synchronize())) if CUDA else run


def cuda_graph(work: Run) -> Run:
    """Records the kernels of `work`, to be launched again as one."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    # The graph reads tensors that only `work` keeps alive.
    return lambda: (graph.replay(), work)


@dataclass(frozen=True)
class Grid:
    """Every cost of a grid, then the log evidence. `hidden = 0` is the four-weight skip network."""

    hidden: int
    values: int
    rows: int
    unit = "evaluations/s"

    @property
    def weights(self) -> int:
        return 4 * self.hidden + 1 if self.hidden else 4

    @property
    def work(self) -> int:
        return self.values**self.weights * self.rows

    def peers(self) -> Peers:
        if self.hidden:
            yield "jax tables", self.jax_tables
        yield "jax broadcast", self.jax_broadcast
        yield "jax slices", self.jax_slices
        if self.work <= 5e8:
            yield "numpy", self.numpy
        yield "torch compiled", self.torch_compiled

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """One axis a weight, so that broadcasting computes each hidden unit once; then x1, x2 and the targets."""
        x, t = table(self.rows, 2)
        levels = np.linspace(-1, 1, self.values, dtype=np.float32)
        axes = [axis[..., None] for axis in np.ix_(*[levels] * self.weights)]
        return axes, [x[:, 0].copy(), x[:, 1].copy(), t.astype(np.float32)]

    def costs(self, xp: Any, w: list[Any], data: list[Any]) -> Any:
        x1, x2, t = data
        if self.hidden:
            units = (w[4 * j : 4 * j + 4] for j in range(self.hidden))
            z = sum(v * xp.tanh(a * x1 + b * x2 + c) for a, b, c, v in units) + w[-1]
        else:
            z = w[2] * x1 + w[3] / (1 + xp.exp(-(w[0] * x1 + w[1] * x2)))
        return (xp.log(1 + xp.exp(z)) - t * z).sum(-1)

    def numpy(self) -> Run:
        arrays = self.arrays()
        return lambda: np.logaddexp.reduce(-self.costs(np, *arrays).ravel())

    def jitted(self, evidence: Callable[[Any, Any], Any]) -> Run:
        arrays, compiled = jax.device_put(self.arrays()), jax.jit(evidence)
        return lambda: compiled(*arrays).block_until_ready()

    def jax_broadcast(self) -> Run:
        return self.jitted(lambda w, data: jax.nn.logsumexp(-self.costs(jnp, w, data)))

    def jax_slices(self) -> Run:
        def evidence(w: Any, data: Any) -> Any:
            def one(first: Any) -> Any:
                return jax.nn.logsumexp(-self.costs(jnp, [first[0], first[1], *w[2:]], data))

            pairs = jnp.stack(jnp.meshgrid(w[0].ravel(), w[1].ravel()), -1).reshape(-1, 2)
            return jax.nn.logsumexp(jax.lax.map(one, pairs))

        return self.jitted(evidence)

    def jax_tables(self) -> Run:
        """Tabulates one hidden unit's outputs, then adds table rows."""

        def evidence(w: Any, data: Any) -> Any:
            (x1, x2, t), levels = data, w[0].ravel()
            a, b, c, v = (axis[..., None] for axis in jnp.ix_(*[levels] * 4))
            unit = (v * jnp.tanh(a * x1 + b * x2 + c)).reshape(-1, self.rows)
            rest = levels[:, None]
            for _ in range(self.hidden - 1):
                rest = (rest[:, None] + unit).reshape(-1, self.rows)

            def one(first: Any) -> Any:
                z = first + rest
                return jax.nn.logsumexp(-(jnp.log(1 + jnp.exp(z)) - t * z).sum(-1))

            # A GPU needs more work in a launch than one row of the table gives.
            return jax.nn.logsumexp(jax.lax.map(one, unit, batch_size=self.values**2 if CUDA else None))

        return self.jitted(evidence)

    def torch_compiled(self) -> Run:
        axes, data = ([torch.tensor(array, device=DEVICE) for array in arrays] for arrays in self.arrays())
        compiled = torch.compile(lambda w, d: torch.logsumexp(-self.costs(torch, w, d).ravel(), 0), dynamic=False)
        return lambda: compiled(axes, data).item()


@dataclass(frozen=True)
class Networks:
    """`members` independent tanh networks, which see the same rows."""

    layers: tuple[int, ...]
    rows: int
    members: int
    unit = "rows/s"

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        return table(self.rows, self.layers[0], max(2, self.layers[-1]))

    def jax_weights(self) -> Any:
        def one(key: Any) -> Any:
            shapes = zip(jax.random.split(key, len(self.layers) - 1), pairwise(self.layers), strict=True)
            return [(jax.random.normal(k, (o, i)) / i**0.5, jnp.zeros(o)) for k, (i, o) in shapes]

        key = jax.random.key(0)
        return one(key) if self.members == 1 else jax.vmap(one)(jax.random.split(key, self.members))

    def torch_network(self) -> torch.nn.Module:
        blocks = [m for i, o in pairwise(self.layers) for m in (torch.nn.Linear(i, o), torch.nn.Tanh())]
        return torch.nn.Sequential(*blocks[:-1]).to(DEVICE)


def jax_logits(weights: Any, h: Any, rows_last: bool) -> Any:
    for depth, (w, b) in enumerate(weights):
        h = jnp.tanh(h) if depth else h
        h = w @ h + b[:, None] if rows_last else h @ w.T + b
    return h.T if rows_last else h


@dataclass(frozen=True)
class Train(Networks):
    """Epochs of backpropagation, with batches in the rows' order."""

    batch: int
    epochs: int
    adam: bool

    @property
    def work(self) -> int:
        return self.rows * self.epochs * self.members

    def peers(self) -> Peers:
        yield "jax scan, rows last", lambda: self.jax_scan(rows_last=True)
        yield "jax scan", lambda: self.jax_scan(rows_last=False)
        if self.members > 1:
            return
        if CUDA:
            yield "torch graph", lambda: self.torch_steps(compiled=False, graph=True)
            yield "torch compiled graph", lambda: self.torch_steps(compiled=True, graph=True)
        yield "torch eager", lambda: self.torch_steps(compiled=False, graph=False)
        yield "torch compiled", lambda: self.torch_steps(compiled=True, graph=False)
        yield "scikit-learn", self.scikit_learn

    def jax_scan(self, rows_last: bool) -> Run:
        optimizer = optax.adam(1e-3) if self.adam else optax.sgd(0.5)

        def cost(weights: Any, x: Any, t: Any) -> Any:
            z = jax_logits(weights, x, rows_last)
            if self.layers[-1] == 1:
                return optax.sigmoid_binary_cross_entropy(z[:, 0], t).mean()
            return optax.softmax_cross_entropy_with_integer_labels(z, t).mean()

        def step(state: Any, batch: Any) -> Any:
            updates, moments = optimizer.update(jax.grad(cost)(state[0], *batch), state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        def fit(weights: Any, xs: Any, ts: Any) -> Any:
            def epoch(_: int, state: Any) -> Any:
                return step(state, (xs[0], ts[0]))[0] if len(xs) == 1 else jax.lax.scan(step, state, (xs, ts))[0]

            return jax.lax.fori_loop(0, self.epochs, epoch, (weights, optimizer.init(weights)))[0]

        x, t = self.table()
        xs = x.reshape(-1, self.batch, self.layers[0])
        xs, ts = jax.device_put((xs.transpose(0, 2, 1).copy() if rows_last else xs, t.reshape(-1, self.batch)))
        weights, run = self.jax_weights(), jax.jit(fit if self.members == 1 else jax.vmap(fit, (0, None, None)))
        return lambda: jax.block_until_ready(run(weights, xs, ts))

    def torch_steps(self, compiled: bool, graph: bool) -> Run:
        (x, t), network = self.table(), self.torch_network()
        optimizer = (
            torch.optim.Adam(network.parameters(), lr=1e-3, fused=True, capturable=graph)
            if self.adam
            else torch.optim.SGD(network.parameters(), lr=0.5, fused=True)
        )
        binary = self.layers[-1] == 1
        loss = torch.nn.BCEWithLogitsLoss() if binary else torch.nn.CrossEntropyLoss()
        targets = torch.tensor(t[:, None], dtype=torch.float32) if binary else torch.tensor(t)
        xs, ts = (values.to(DEVICE).split(self.batch) for values in (torch.tensor(x), targets))

        def cost(xb: torch.Tensor, tb: torch.Tensor) -> torch.Tensor:
            return loss(network(xb), tb)

        forward = torch.compile(cost, dynamic=False) if compiled else cost
        # One launch holds many epochs if they are short.
        together = 100 if graph and self.epochs % 100 == 0 else 1

        def epochs() -> None:
            for xb, tb in list(zip(xs, ts, strict=True)) * together:
                optimizer.zero_grad()
                forward(xb, tb).backward()
                optimizer.step()

        launch = cuda_graph(epochs) if graph else epochs
        return finished(lambda: [launch() for _ in range(self.epochs // together)])

    def scikit_learn(self) -> Run:
        x, t = self.table()
        model = MLPClassifier(
            self.layers[1:-1], activation="tanh", solver="adam" if self.adam else "sgd", batch_size=self.batch,
            max_iter=self.epochs, n_iter_no_change=self.epochs, momentum=0, shuffle=False,
        )  # fmt: skip
        return lambda: model.fit(x, t)


@dataclass(frozen=True)
class Predict(Networks):
    """Class probabilities, averaged over the members, for `rows` rows in each of `calls` calls.

    On a GPU, the peers named `resident` leave rows and probabilities on it. The others copy both, as gridprop does.
    """

    calls: int = 1

    @property
    def work(self) -> int:
        return self.rows * self.calls * self.members

    def peers(self) -> Peers:
        yield "jax", lambda: self.jax_jit(rows_last=False)
        yield "jax, rows last", lambda: self.jax_jit(rows_last=True)
        yield "jax blocks", lambda: self.jax_jit(rows_last=False, block=2000)
        yield "jax blocks, rows last", lambda: self.jax_jit(rows_last=True, block=2000)
        if CUDA:
            yield "jax resident", lambda: self.jax_jit(rows_last=False, resident=True)
        if self.members == 1:
            yield "torch eager", lambda: self.torch_forward(compiled=False)
            yield "torch compiled", lambda: self.torch_forward(compiled=True)

    def jax_jit(self, rows_last: bool, block: int | None = None, resident: bool = not CUDA) -> Run:
        """Blocks of rows keep the activations in a CPU's cache."""

        def member(weights: Any, x: Any) -> Any:
            z = jax_logits(weights, x.T if rows_last else x, rows_last)
            return jax.nn.sigmoid(z) if self.layers[-1] == 1 else jax.nn.softmax(z)

        def mean(weights: Any, x: Any) -> Any:
            return member(weights, x) if self.members == 1 else jax.vmap(member, (0, None))(weights, x).mean(0)

        @jax.jit
        def predict(weights: Any, x: Any) -> Any:
            if block is None:
                return mean(weights, x)
            return jax.lax.map(lambda rows: mean(weights, rows), x.reshape(-1, block, self.layers[0]))

        weights, x = self.jax_weights(), jax.device_put(self.table()[0]) if resident else self.table()[0]
        fetch: Callable[[Any], Any] = jax.block_until_ready if resident else np.asarray
        return lambda: [fetch(predict(weights, x)) for _ in range(self.calls)]

    def torch_forward(self, compiled: bool) -> Run:
        last = torch.nn.Sigmoid() if self.layers[-1] == 1 else torch.nn.Softmax(1)
        network = torch.nn.Sequential(self.torch_network(), last).requires_grad_(False)
        forward = torch.compile(network, dynamic=False) if compiled else network
        x = torch.tensor(self.table()[0])
        return lambda: [forward(x.to(DEVICE)).cpu() for _ in range(self.calls)]


TINY, TABLE, WIDE = (2, 3, 1), (32, 64, 64, 1), (784, 256, 256, 10)
Workload = Grid | Train | Predict
USUAL: dict[str, Workload] = {
    "grid-6561": Grid(hidden=0, values=9, rows=32),
    "grid-long": Grid(hidden=0, values=9, rows=10_000),
    "grid-fine": Grid(hidden=0, values=33, rows=400),
    "grid-2-2-1": Grid(hidden=2, values=5, rows=200),
    "train-tiny": Train(TINY, rows=400, members=1, batch=400, epochs=2000, adam=False),
    "train-tall": Train(TINY, rows=1_000_000, members=1, batch=1_000_000, epochs=10, adam=False),
    "train-ensemble": Train(TINY, rows=400, members=256, batch=400, epochs=100, adam=False),
    "train-table": Train(TABLE, rows=102_400, members=1, batch=256, epochs=2, adam=True),
    "train-wide": Train(WIDE, rows=20_480, members=1, batch=512, epochs=1, adam=True),
    "predict-tiny": Predict(TINY, rows=1_000_000, members=1),
    "predict-ensemble": Predict(TINY, rows=1_000_000, members=256),
    "predict-table": Predict(TABLE, rows=1_000_000, members=1),
    "predict-wide": Predict(WIDE, rows=50_000, members=1, calls=20),
}
GPU_SIZED: dict[str, Workload] = {
    "grid-fine-129": Grid(hidden=0, values=129, rows=400),
    "grid-2-2-1-9": Grid(hidden=2, values=9, rows=200),
}
