"""Trigger to completion under `semio serve`, beside a hand-written flow under Prefect's default `serve`.

    python -m benchmarks.serving [--runs 8] [--burst 20]

Both bill one row a run. Times are the server's own, from a run's creation to its final state. The triggers are spread
evenly over the ten seconds between two of Prefect's polls, so that neither side is always early or always late.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from benchmarks.rigs import prefect_server, sandbox_process
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.prefect_api import PrefectApi, eventually
from tests.support.serving import semio_serve
from tests.support.workspaces import make_workspace

POLL_SECONDS = 10
Trigger = Callable[[dict[str, str]], str]


@contextmanager
def under_semio(url: str) -> Iterator[tuple[PrefectApi, Trigger]]:
    with tempfile.TemporaryDirectory() as folder:
        make_workspace(Path(folder), url)
        with semio_serve(Path(folder)) as served:
            yield served.api, lambda row: served.api.trigger("invoice_lead/invoice_lead", row)


@contextmanager
def under_prefect(url: str) -> Iterator[tuple[PrefectApi, Trigger]]:
    command = [sys.executable, "-c", "from benchmarks.baselines import bill_one; bill_one.serve('default')"]
    quiet = subprocess.DEVNULL
    with prefect_server() as address, subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        try:
            api = PrefectApi(address)
            eventually(lambda: api.call("POST", "/deployments/filter"))
            yield api, lambda row: api.trigger("bill-one/default", {"url": url, "vendor": "stripe", "row": row})
        finally:
            process.terminate()


def seconds(api: PrefectApi, run: str) -> float:
    while (state := api.run(run)["state"])["type"] in ("SCHEDULED", "PENDING", "RUNNING"):
        time.sleep(0.5)
    assert state["type"] == "COMPLETED", state
    return (
        datetime.fromisoformat(state["timestamp"]) - datetime.fromisoformat(api.run(run)["created"])
    ).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--burst", type=int, default=20)
    options = parser.parse_args()
    print(f"| Served by | Median s | Slowest s | All of {options.burst} at once, s |\n|---|---|---|---|")
    medians = []
    for name, serving in {"semio serve": under_semio, "Prefect's serve": under_prefect}.items():
        with sandbox_process() as sandbox, serving(sandbox.url) as (api, trigger):
            rows = sample_rows(1 + options.runs + options.burst)
            seed_leads(sandbox, rows)
            seconds(api, trigger(rows[0]))
            times = []
            for number, row in enumerate(rows[1 : 1 + options.runs]):
                time.sleep(POLL_SECONDS * (number + 0.5) / options.runs)
                times.append(seconds(api, trigger(row)))
            burst = [trigger(row) for row in rows[1 + options.runs :]]
            together = max((seconds(api, run) for run in burst), default=0)
            assert audit(sandbox, "stripe", rows) == Audit()
        medians.append(statistics.median(times))
        print(f"| {name} | {medians[-1]:.2f} | {max(times):.2f} | {together:.1f} |", flush=True)
    print(f"\nSemio takes {medians[0] / medians[1]:.2f} times as long. The target is 0.50.")


if __name__ == "__main__":
    main()
