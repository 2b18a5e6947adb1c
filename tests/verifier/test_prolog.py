import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("suite", sorted(Path(__file__).parent.glob("*.plt")), ids=lambda path: path.stem)
def test_plunit(suite):
    command = ["swipl", "--on-warning=status", "--on-error=status", "-g", "run_tests", "-t", "halt", str(suite)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    assert "tests passed" in done.stdout + done.stderr
