"""The soak of benchmarks/soak.py: short and without Prefect here, whole among the slow tests."""

import sys

import pytest

from benchmarks.soak import soak
from tests.support.audit import Audit

DIRECT = """
import sys
from semio_runtime import Semio
from tests.support.workspaces import perform
result = perform(Semio.open(sys.argv[1]), "invoice_lead", rows=sys.argv[2])
print({row.reason for row in result.rows})
sys.exit(not result.ok)
"""


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_no_fault_bills_twice(sandbox, tmp_path, vendor):
    found = soak(
        sandbox.control, tmp_path, [sys.executable, "-c", DIRECT, str(tmp_path)], vendor, 200, seed=1, rounds=3
    )
    assert found == (Audit(), 0), (tmp_path / "log").read_text()
    assert sandbox.control.counts().faults > 20


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_nor_over_two_thousand_rows_from_the_command_line(sandbox, prefect_server, tmp_path, vendor):
    command = [sys.executable, "-m", "semio_runtime", "run", "invoice_lead", "--workspace", str(tmp_path), "--rows"]
    assert soak(sandbox.control, tmp_path, command, vendor, 2000, seed=2) == (Audit(), 0)
