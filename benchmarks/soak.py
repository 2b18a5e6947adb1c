"""Bills rows under every kind of fault, and counts the damage at the vendor.

    python -m benchmarks.soak [--rows 2000] [--seed 1] [--systems semio mapped] [--vendors stripe quickbooks]

Calls meet lost answers, dropped requests, timeouts, 429s and 5xx throughout, and access tokens keep expiring. Runs are
killed at random points, two at once, over a file that is re-sorted each time. In between, the vendors forget their
idempotency keys, and once Semio's whole state folder is deleted. Then the job is run to its end.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks.rigs import prefect_server, sandbox_process, write_rows
from semio_runtime.sandbox import Control
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.workspaces import flagship, make_workspace

FAULT_RATE = 0.01
TIMEOUT_S = 2
TWO_DAYS = 2 * 86_400
FINAL_RUNS = 3
POLL_S = 0.05
KINDS = {"stripe": ("customer", "invoice"), "quickbooks": ("Customer", "Invoice")}
OAUTH = {"token": None, "client_id": {"value": "sandbox"}, "client_secret": {"value": "sandbox"}}


def soak(
    control: Control, folder: Path, system: list[str], vendor: str, count: int, seed: int, rounds: int = 4
) -> tuple[Audit, int]:
    """Returns the audit, and the exit code of the last run. `system` is a command, to which the file is added."""
    chance = random.Random(seed)
    rows = sample_rows(count, customers=count * 3 // 4)
    control.reset()
    # The refresh token is kept in the state folder, so a rotated one could not outlive that folder's deletion.
    control.configure("quickbooks", rotate_after=100 * TWO_DAYS)
    seed_leads(control, rows)
    connections = {
        "salesforce": OAUTH | {"timeout_s": TIMEOUT_S},
        "stripe": {"timeout_s": TIMEOUT_S},
        "quickbooks": OAUTH | {"timeout_s": TIMEOUT_S, "refresh_token": {"value": "sandbox"}},
    }
    make_workspace(folder, control.url, jobs={"invoice_lead": flagship(vendor)}, connections=connections)
    _add_faults(control, seed)

    def start(name: str) -> subprocess.Popen[bytes]:
        file = write_rows(folder / f"{name}.csv", chance.sample(rows, count))
        with (folder / "log").open("a") as log:
            return subprocess.Popen([*system, str(file)], stdout=log, stderr=log)

    for number in range(rounds):
        # The first kill comes among the customers and the others among the invoices, in whatever order a system works.
        kind = KINDS[vendor][number > 0]
        mark = control.size(vendor, kind) + chance.uniform(0.3, 1) * count / rounds
        runs = [start(f"{number}-{twin}") for twin in range(1 + number % 2)]
        while any(run.poll() is None for run in runs) and control.size(vendor, kind) < mark:
            time.sleep(POLL_S)
            if chance.random() < POLL_S:
                control.expire_tokens()
        for run in runs:
            run.kill()
            run.wait()
        time.sleep(TIMEOUT_S * (number > 0))
        control.advance(TWO_DAYS * (number > 0))
        if number == rounds // 2:
            shutil.rmtree(folder / ".semio", ignore_errors=True)
    # A run that is still wrong after this much patience is counted as it stands.
    for number in range(FINAL_RUNS):
        if (code := start(f"final-{number}").wait()) == 0:
            break
    control.clear_faults()
    return audit(control, vendor, rows), code


def _add_faults(control: Control, seed: int) -> None:
    faults = [("lose_answer", 0), ("drop_request", 0), ("error", 429), ("error", 503), ("error_after", 500)]
    for number, (kind, status) in enumerate(faults):
        control.fault(kind, status=status, retry_after=0.1, probability=FAULT_RATE, seed=seed * 10 + number)
    control.fault("delay_after", seconds=TIMEOUT_S + 0.5, probability=FAULT_RATE / 4, seed=seed * 10 + 9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--systems", nargs="+", default=["semio", "mapped"], choices=["semio", "mapped"])
    parser.add_argument("--vendors", nargs="+", default=list(KINDS), choices=list(KINDS))
    options = parser.parse_args()
    with sandbox_process() as control:
        for vendor in options.vendors:
            for name in options.systems:
                with prefect_server(), tempfile.TemporaryDirectory() as folder:
                    system = {
                        "semio": ["semio_runtime", "run", "invoice_lead", "--workspace", folder, "--rows"],
                        "mapped": ["benchmarks.baselines", "mapped", control.url, vendor],
                    }[name]
                    found, code = soak(
                        control, Path(folder), [sys.executable, "-m", *system], vendor, options.rows, options.seed
                    )
                    figures = {"system": name, "vendor": vendor, "faults": control.counts().faults, "exit": code}
                    print(json.dumps(figures | asdict(found)), flush=True)


if __name__ == "__main__":
    main()
