"""How long each command takes, from starting its process to its exit.

    python -m benchmarks.commands [--runs 5] [--rows 2000]

Each figure is a median. CPU time includes the command's children, such as the Prefect server that it starts when none
is configured, but not the sandbox or a configured server.
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from benchmarks.rigs import prefect_server, sandbox_process, write_rows
from semio_runtime import Semio
from semio_runtime.api.trying import add_samples
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.serving import SEMIO

JOB = "invoice_lead"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--rows", type=int, default=2000)
    options = parser.parse_args()
    runs, size = options.runs, options.rows
    with sandbox_process() as sandbox, tempfile.TemporaryDirectory() as folder:
        root = Semio.init(folder, sandbox=sandbox.url).workspace.root
        add_samples(sandbox.url)
        rows = sample_rows(runs * (size + 2))
        seed_leads(sandbox, rows)
        unbilled = iter(rows)
        files = [str(write_rows(root / f"rows{n}.csv", list(islice(unbilled, size)))) for n in range(runs)]

        def one_row(_: int) -> list[str]:
            return ["run", JOB, *(f"--set={name}={value}" for name, value in next(unbilled).items())]

        def measure(name: str, arguments: Callable[[int], Sequence[str]]) -> None:
            times = [timed(arguments(n), root) for n in range(runs)]
            wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
            print(f"{name:44}{wall:8.2f}{cpu:8.2f}", flush=True)

        def measure_as_typed(line: str) -> None:
            measure(line, lambda _: line.split())

        print(f"{'semio ...':44}{'wall s':>8}{'CPU s':>8}")
        measure_as_typed("--help")
        measure_as_typed("check")
        measure_as_typed("check --live")
        measure_as_typed(f"plan {JOB}")
        measure_as_typed(f"plan {JOB} --explain")
        measure_as_typed(f"plan {JOB} --certificate proof.json")
        measure_as_typed("verify proof.json")
        measure_as_typed("demo")
        measure("run, one row, starting its own server", one_row)
        with prefect_server():
            measure("run, one row, with a server up", one_row)
            measure(f"run --preview, {size:,} rows", lambda n: ["run", JOB, "--rows", files[n], "--preview"])
            measure(f"run, {size:,} rows", lambda n: ["run", JOB, "--rows", files[n]])
            measure(f"run, {size:,} finished rows", lambda n: ["run", JOB, "--rows", files[n]])
        measure_as_typed("receipts")
        assert audit(sandbox, "stripe", rows) == Audit()


def timed(arguments: Sequence[str], root: Path) -> tuple[float, float]:
    began, spent = time.perf_counter(), children_cpu()
    subprocess.run([SEMIO, *arguments], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - began, children_cpu() - spent


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
