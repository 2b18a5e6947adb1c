"""Many rows through `Semio.run`, with the ledger and redaction on, beside the hand-written alternatives.

    python -m benchmarks.bulk [throughput] [reads] [throttled] [rerun] [redaction] [scale] [--rows 2000]

Each measurement is a new process, timed from after its imports, against one sandbox and one Prefect server.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.rigs import prefect_server, sandbox_process, write_rows
from semio_runtime.sandbox import Control
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.workspaces import make_workspace

FIND_LEAD = "inputs: {email: core.email@1}\ngoals: {lead: {get: crm.lead@1, at: salesforce}}"
RATE = 100


def measure(system: str, url: str, folder: Path, job: str = "invoice_lead") -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.bulk", "--child", system, url, str(folder), job]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def child(system: str, url: str, folder: str, job: str) -> None:
    file = Path(folder, "rows.csv")
    if system in ("semio", "unmasked"):
        import prefect.flow_engine  # noqa: F401  Start-up is left out for every system.

        from semio_runtime import Semio, execution  # noqa: F401

        semio = Semio.open(folder)
        semio.certify(job)

        def work() -> int:
            counts = semio.run(job, rows=file, reveal=system == "unmasked").counts
            return counts["done"] + counts["already_done"]
    else:
        from benchmarks import baselines

        def work() -> int:
            with file.open(newline="") as text:
                return getattr(baselines, f"bill_{system}")(url, "stripe", list(csv.DictReader(text)))

    wall, cpu = time.perf_counter(), time.process_time()
    finished = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"finished": finished, "seconds": round(wall, 2), "cpu": round(cpu, 2), "mb": megabytes}))


@contextmanager
def billing(control: Control, count: int, **options: Any) -> Iterator[Path]:
    """A new workspace, an empty Stripe, and a file of rows that each have a lead."""
    rows = sample_rows(count)
    control.reset()
    seed_leads(control, rows)
    with tempfile.TemporaryDirectory() as name:
        make_workspace(Path(name), control.url, jobs={"find_lead": FIND_LEAD}, **options)
        write_rows(Path(name, "rows.csv"), rows)
        yield Path(name)


def report(what: str, **figures: Any) -> None:
    print(f"{what:12}", "  ".join(f"{name}={value}" for name, value in figures.items()), flush=True)


def throughput(control: Control, count: int) -> None:
    for latency in 0, 50:
        for system in "semio", "bare", "mapped":
            # The mapped flow leaves its server with minutes of bookkeeping, so each system gets a new one.
            with prefect_server(), billing(control, count) as folder:
                control.latency(latency)
                found = measure(system, control.url, folder)
                assert audit(control, "stripe", sample_rows(count)) == Audit()
                rate = round(count / found["seconds"], 1)
                report(
                    "throughput",
                    system=system,
                    latency_ms=latency,
                    rows_a_second=rate,
                    calls=control.counts().requests,
                    **found,
                )


def reads(control: Control, count: int) -> None:
    with prefect_server(), billing(control, count) as folder:
        found = measure("semio", control.url, folder, "find_lead")
        report("reads", calls=control.counts().requests, **found)


def throttled(control: Control, count: int) -> None:
    for rate in RATE, None:
        with prefect_server(), billing(control, count // 2, connections={"stripe": {"rate": rate}}) as folder:
            control.rate_limit("stripe", RATE)
            found = measure("semio", control.url, folder)
            counts = control.counts("stripe")
            used = (counts.requests - counts.throttled) / found["seconds"] / RATE
            share = counts.throttled / counts.requests
            report("throttled", limit_declared=bool(rate), of_limit=f"{used:.1%}", throttled=f"{share:.2%}", **found)


def rerun(control: Control, count: int) -> None:
    with prefect_server(), billing(control, count) as folder:
        measure("semio", control.url, folder)
        control.clear_requests()
        found = measure("semio", control.url, folder)
        report("rerun", calls=control.counts().requests, **found)


def redaction(control: Control, count: int) -> None:
    with prefect_server():
        for system in ("semio", "unmasked") * 3:
            with billing(control, count) as folder:
                report("redaction", system=system, **measure(system, control.url, folder))


def scale(control: Control, count: int) -> None:
    for rows in count, count * 10, count * 50:
        with prefect_server(), billing(control, rows) as folder:
            found = measure("semio", control.url, folder)
            report("scale", rows=rows, ms_a_row=round(found["seconds"] / rows * 1000, 2), **found)


MEASUREMENTS: dict[str, Callable[[Control, int], None]] = {
    each.__name__: each for each in (throughput, reads, throttled, rerun, redaction, scale)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="measurement")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        child(*options.child)
        return
    with sandbox_process() as control:
        for name in options.names or MEASUREMENTS:
            MEASUREMENTS[name](control, options.rows)


if __name__ == "__main__":
    main()
