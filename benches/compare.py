"""Runs the GPU tests, `gridprop bench` and the peers from prebuilt binaries, and prints one Markdown table.

Whatever fails or runs out of time is listed under the table, and costs no other row.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Line = dict[str, Any]
GPU_SIZED = ["grid-fine-129", "grid-2-2-1-9"]
# No peer could finish these, so they stand beside the peers' rate on the next largest network.
STAND_INS = dict.fromkeys(["grid-2-3-1", "grid-2-3-1-noise"], "grid-2-2-1")


@dataclass
class Runner:
    deadline: float
    notes: list[str] = field(default_factory=list)
    failed: bool = False

    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def run(self, command: Sequence[str | Path], share: float, **variables: str) -> tuple[str, int | None]:
        """The output and exit status of a command, given a share of the time left. No status means it ran out."""
        print("running", *command, file=sys.stderr, flush=True)
        try:
            done = subprocess.run(
                command, stdout=subprocess.PIPE, timeout=share * self.left(), env=os.environ | variables, check=False
            )
        except subprocess.TimeoutExpired as cut:
            return (cut.stdout or b"").decode(), None
        return done.stdout.decode(), done.returncode

    def test(self, suite: Path, binary: Path) -> None:
        output, status = self.run([suite.resolve()], 0.25, GRIDPROP_REQUIRE_GPU="1", GRIDPROP_BINARY=str(binary))
        if status != 0:
            print(output, file=sys.stderr)
        self.failed |= status != 0
        self.notes.append("Tests: " + (output.strip().rsplit("\n", 1)[-1] if status is not None else "out of time"))

    def bench(self, binary: Path, arguments: list[str], share: float) -> list[Line]:
        output, status = self.run([binary.resolve(), "bench", "--json", *arguments], share)
        if status != 0:
            self.failed = True
            self.notes.append(f"`gridprop bench {' '.join(arguments)}` {ending(status)}")
        return json_lines(output)

    def peers(self, workloads: list[str]) -> list[Line]:
        """If a peer takes its process down, a new one carries on with the rest."""
        lines: list[Line] = []
        while workloads:
            skips = [f"--skip={line['workload']}:{line['peer']}" for line in lines]
            script = Path(__file__).with_name("peers.py")
            output, status = self.run([sys.executable, script, "--announce", *workloads, *skips], 1)
            new = list({(line["workload"], line["peer"]): line for line in json_lines(output)}.values())
            lines += new
            if status != 0 and (status is None or not new):
                self.notes.append(f"`peers.py` {ending(status)}, so peers are missing")
            if status in (0, None) or not new:
                break
        for line in lines:
            if "rate" not in line:
                self.notes.append(f"{line['peer']} on {line['workload']}: {line.get('error', 'did not finish')}")
        return [line for line in lines if "rate" in line]


def ending(status: int | None) -> str:
    return "ran out of time" if status is None else f"ended with status {status}"


def json_lines(output: str) -> list[Line]:
    return [json.loads(line) for line in output.splitlines() if line.startswith("{") and line.endswith("}")]


def peer_workload(own: Line) -> str:
    name: str = own["workload"]
    return STAND_INS.get(name, name)


def metric(rate: float) -> str:
    scale, prefix = next(
        ((10**p, s) for p, s in [(12, " T"), (9, " G"), (6, " M"), (3, " k")] if rate >= 10**p), (1, "")
    )
    return f"{float(f'{rate / scale:.3g}'):g}{prefix}"


def rivals(own: Line, peers: list[Line]) -> tuple[Line | None, Line | None]:
    """The best peer on the same kind of hardware, and any that leaves its results on the GPU."""
    on_gpu = own["backend"] == "gpu" and not own["software"]
    alike = [peer for peer in peers if peer["workload"] == peer_workload(own) and (peer["device"] != "cpu") == on_gpu]
    resident = next((peer for peer in alike if "resident" in peer["peer"]), None)
    return max((peer for peer in alike if peer is not resident), key=lambda peer: peer["rate"], default=None), resident


def take_turns(runner: Runner, binary: Path, own: Line, best: Line, rounds: int) -> None:
    """Replaces both rates by medians of alternating runs, which a shared machine's changing load affects alike."""
    from peers import KNOWN, median_seconds  # Only now, since importing JAX claims the GPU.

    workload = KNOWN[own["workload"]]
    run = dict(workload.peers())[best["peer"]]()
    arguments = [own["workload"], "--backend", own["backend"], "--fast-only"]
    turns = [
        (line, workload.work / median_seconds(run))
        for _ in range(rounds)
        for line in runner.bench(binary, arguments, 1)
    ]
    if turns:
        middle = sorted((line for line, _ in turns), key=lambda line: line["rate"])[len(turns) // 2]
        own |= middle | {"plain": own["plain"]}
        best["rate"] = statistics.median_high(rate for _, rate in turns)


def table_row(own: Line, peers: list[Line]) -> str:
    name, (best, resident) = peer_workload(own), rivals(own, peers)
    remarks = [
        own["reduced_to"] and f"reduced to {own['reduced_to']}",
        name != own["workload"] and f"{own['seconds']:.3g} s; peer on {name}",
        resident and f"{resident['peer']} {metric(resident['rate'])}",
    ]
    cells = [
        own["workload"],
        own["backend"] + (" (software)" if own["software"] else ""),
        f"{metric(own['rate'])} {own['unit']}",
        metric(own["performed_rate"]) if "performed_rate" in own else "",
        metric(own["plain"]["rate"]) if own["plain"] else "",
        f"{metric(best['rate'])} ({best['peer']})" if best else "",
        f"{own['rate'] / best['rate']:,.2f}" if best else "",
        "; ".join(str(remark) for remark in remarks if remark),
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the gridprop executable")
    parser.add_argument("workloads", nargs="*", help="by default the usual ones and, on a GPU, the larger grids too")
    parser.add_argument("--backend", choices=["gpu", "cpu"], default="gpu", help="cpu also keeps the peers off any GPU")
    parser.add_argument("--tests", type=Path, nargs="+", default=[], help="executables from `cargo test --no-run`")
    parser.add_argument("--seconds", type=float, default=460, help="the time for everything but --rounds")
    parser.add_argument("--rounds", type=int, default=0, help="then alternate with each best peer this many times")
    parser.add_argument("--save", type=Path, help="a file for every figure, as JSON lines")
    arguments = parser.parse_intermixed_args()
    runner = Runner(time.monotonic() + arguments.seconds)
    if arguments.backend == "cpu":
        os.environ |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    for suite in arguments.tests:
        runner.test(suite, arguments.binary.resolve())

    backend = ["--backend", arguments.backend]
    own = runner.bench(arguments.binary, [*backend, *arguments.workloads], 0.5)
    if not arguments.workloads and any(line["backend"] == "gpu" and not line["software"] for line in own):
        own += runner.bench(arguments.binary, [*backend, *GPU_SIZED, *STAND_INS], 0.25)
    peers = runner.peers(list(dict.fromkeys(map(peer_workload, own))))
    runner.deadline = time.monotonic() + arguments.seconds * arguments.rounds
    for line in own if arguments.rounds else []:
        if line["workload"] not in STAND_INS and (best := rivals(line, peers)[0]):
            take_turns(runner, arguments.binary, line, best, arguments.rounds)
    if arguments.save:
        arguments.save.write_text("".join(json.dumps(line) + "\n" for line in own + peers))

    print("| Workload | Backend | Rate | Performed | Plain path | Best peer | Ratio | Remarks |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    print(*(table_row(line, peers) for line in own), sep="\n", end="\n\n")
    release = subprocess.check_output([arguments.binary.resolve(), "--version"], text=True).strip()
    versions = {f"{line.get('version', release)} on {line['device']}" for line in own + peers}
    print(*(f"- {note}" for note in sorted(versions) + runner.notes), sep="\n")
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
