"""The bridge to Prolog: text stays text, and any number of threads and workspaces share one engine."""

import asyncio
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from semio_runtime.model.catalog import Catalog
from semio_runtime.model.contracts import Input, Output, Tool
from semio_runtime.model.errors import SemioError
from semio_runtime.model.jobs import Job
from semio_runtime.model.settings import Settings
from semio_runtime.model.types import SemanticType
from semio_runtime.planning import Planner, engine
from semio_runtime.planning.terms import Term

JOB = Job.wanting(["t.a@1"], ["t.b@1"])


def one_tool(name="t.convert", cost=1, have="t.a@1"):
    inputs, outputs = (Input(name=name, type=have),), (Output(type="t.b@1"),)
    tool = Tool(tool=name, connector=name, effect="read", inputs=inputs, outputs=outputs, cost=cost)
    types = {type_id: SemanticType(id=type_id) for type_id in (have, "t.b@1")}
    return Planner(Catalog(types=types, tools={name: tool}), Settings())


def facts_of(key):
    return len(engine.ask("bridge", "findall", 1, Term(f"(facts:workspace_fact({key}, Fact), facts:Fact)")))


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, **options)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text())
@example("".join(map(chr, range(300))) + "\U000e0001\u2028😀\\a\\U0001F600")
@example("[]")
def test_any_text_comes_back_as_it_went(text):
    assert engine.ask("bridge", "=", [text, 1e-7, -3]) == [text, 1e-7, -3]


@pytest.mark.parametrize("name", ["x'), assertz(user:injected), ('", "x\\", "X", "a :- b.", "[]", "true", "名前\n%"])
def test_a_name_cannot_become_code(name):
    plan = one_tool(name, have=name).plan(
        Job.model_validate({"inputs": {name: name}, "goals": {"g": {"get": "t.b@1"}}})
    )
    assert (plan.steps[0].tool, plan.steps[0].inputs[name].input) == (name, name)
    assert engine.ask("bridge", "findall", 1, Term("current_predicate(user:injected/0)")) == []


def test_a_prolog_error_is_a_semio_error_and_the_engine_goes_on():
    with pytest.raises(SemioError, match="type_error"):
        engine.ask("bridge", "succ", "text")
    assert engine.ask("bridge", "succ", 1) == 2


def test_running_out_of_memory_is_said_in_a_few_words():
    with pytest.raises(SemioError, match=r": it ran out of memory$"):
        engine.ask("bridge", "findall", 1, Term("functor(_, wide, 2000000000)"))
    assert engine.ask("bridge", "succ", 1) == 2


def test_threads_and_coroutines_plan_over_several_workspaces_at_once():
    planners = [one_tool(cost=cost) for cost in range(8)]

    async def gathered():
        return await asyncio.gather(*(asyncio.to_thread(planner.plan, JOB) for planner in planners))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda planner: planner.plan(JOB).cost, planners * 20)) == list(range(8)) * 20
    assert [plan.cost for plan in asyncio.run(gathered())] == list(range(8))


def test_a_dropped_workspace_leaves_its_room_to_the_next():
    kept, dropped = one_tool(), one_tool()
    key = dropped.facts.key
    dropped.plan(JOB)
    assert facts_of(key) > 0
    del dropped
    gc.collect()
    one_tool()
    assert kept.plan(JOB).cost == 1
    assert facts_of(key) == 0


def test_planning_again_and_again_takes_no_more_memory():
    planner = one_tool()

    def held():
        for _ in range(200):
            planner.plan(JOB)
        return [engine.ask("bridge", "statistics", key) for key in ("globalused", "atoms", "functors", "codes")]

    before = held()
    assert all(after <= first for first, after in zip(before, held(), strict=True))


def test_the_text_of_requests_and_replies_is_not_kept():
    script = """
import resource
from semio_runtime.planning import engine
for _ in range(2):
    for _ in range(100):
        engine.ask("bridge", "=", "x" * 50_000)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    before, after = map(int, python(script).stdout.split())
    assert after < 1.03 * before


def test_a_forked_process_can_plan():
    script = """
import os
from semio_runtime.planning import engine
assert engine.ask("bridge", "succ", 1) == 2
if os.fork() == 0:
    os._exit(engine.ask("bridge", "succ", 6))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python(script).stdout == "7\n"


def test_a_missing_swi_prolog_is_a_plain_error_that_says_how_to_install_it(tmp_path):
    script = """
from semio_runtime.model.errors import SetupError
from semio_runtime.planning import engine
try:
    engine.ask("bridge", "succ", 1)
except SetupError as error:
    print(error)
"""
    done = python(script, env={"LIBSWIPL_PATH": str(tmp_path / "libswipl.so"), "SWI_HOME_DIR": str(tmp_path)})
    assert "apt install swi-prolog" in done.stdout
    assert done.stderr == ""
