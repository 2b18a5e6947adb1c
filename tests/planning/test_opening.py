"""Opening a workspace leaves its planner ready, and costs nothing where nothing is planned."""

import subprocess
import sys

import pytest

from benchmarks.planning_catalogs import vendors, write_workspace
from semio_runtime import Semio

GOAL = {"have": ["core.email@1"], "want": ["v1.order@1"]}


@pytest.fixture
def root(tmp_path):
    write_workspace(tmp_path, vendors(50))
    return tmp_path


def printed(root, script, **options):
    command = [sys.executable, "-c", f"from semio_runtime import Semio\n{script}"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60, **options)
    assert done.stderr == ""
    return done.stdout


def test_the_first_plan_takes_as_few_inferences_as_a_later_one(root):
    script = f"""
from semio_runtime.planning import engine
semio = Semio.open()
for _ in range(2):
    before = engine.ask("bridge", "statistics", "inferences")
    semio.plan(**{GOAL})
    print(engine.ask("bridge", "statistics", "inferences") - before)
"""
    first, later = map(int, printed(root, script).split())
    assert first < 1.2 * later


def test_a_lazy_workspace_does_not_start_prolog(root):
    assert printed(root, "import sys; Semio.find(lazy=True); print('pyswip' in sys.modules)") == "False\n"


def test_without_swi_prolog_only_planning_fails(root):
    script = f"""
semio = Semio.open()
print(len(semio.tools(gives="v1.order@1")) > 0)
try:
    semio.plan(**{GOAL})
except Exception as error:
    print(type(error).__name__)
"""
    hidden = {"LIBSWIPL_PATH": str(root / "libswipl.so"), "SWI_HOME_DIR": str(root)}
    assert printed(root, script, env=hidden) == "True\nSetupError\n"


def test_one_objective_needs_no_list(root):
    semio = Semio.open(root)
    assert semio.frontier(**GOAL, objectives="latency") == semio.frontier(**GOAL, objectives=["latency"])
