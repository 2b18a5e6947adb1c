"""The one SWI-Prolog engine of this process. It lives on a thread of its own, so any thread may ask."""

import atexit
import ctypes
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from semio_runtime.model.base import Json
from semio_runtime.model.errors import SemioError, SetupError
from semio_runtime.planning.terms import atom, term

SOURCES = (Path(__file__).parents[1] / "prolog").resolve()
_NOT_JSON = re.compile(r"\\(?:U([0-9A-Fa-f]{8})|([aev])|.)")
_CONTROLS = {"a": "\a", "e": "\x1b", "v": "\v"}
_INSTALL = (
    "Semio plans with SWI-Prolog, which was not found. Install it with `sudo apt install swi-prolog-nox` "
    "(Debian, Ubuntu), `brew install swi-prolog` (macOS) or from https://www.swi-prolog.org/download/stable, "
    "and make sure that `swipl` is on the PATH."
)


def ask(module: str, predicate: str, *arguments: object) -> Json:
    """Call `predicate(Arguments..., Reply)` in `prolog/<module>.pl` once, and return Reply.

    In the reply, atoms and strings are str, lists are lists, and `f(A, B)` is `["f", A, B]`.
    """
    request = f"request({atom(module)},{atom(predicate)},{term(arguments)})"
    text = _thread.submit(_exchange, request).result()
    outcome, reply = json.loads(_NOT_JSON.sub(_json_escape, text), strict=False)
    if outcome != "ok":
        raise SemioError(f"The planner failed in {module}:{predicate}: {reply}")
    return reply


def _make_thread() -> None:
    """A forked process inherits no thread, so it makes its own."""
    global _thread
    _thread = ThreadPoolExecutor(1, thread_name_prefix="semio-prolog")


_thread: ThreadPoolExecutor
_make_thread()
os.register_at_fork(after_in_child=_make_thread)


@cache
def _start() -> Any:
    try:
        from pyswip import Prolog, core
    except Exception as error:  # pyswip's own error class cannot be imported without SWI-Prolog.
        raise SetupError(_INSTALL) from error
    atexit.unregister(core.cleanupProlog)  # It would run on the main thread, and wait a second for this one.
    list(Prolog.query(f"use_module({atom(str(SOURCES / 'bridge'))})"))
    return core


def _exchange(request: str) -> str:
    """Text goes in and out through the C interface, because pyswip converts terms too slowly."""
    core = _start()
    if core.PL_thread_self() < 0:  # The thread of a forked process is new.
        core.PL_thread_attach_engine(None)
    frame = core.PL_open_foreign_frame()
    try:
        with core.PL_STRINGS_MARK():  # Without it, Prolog keeps a copy of every request and reply.
            slots, reply = core.PL_new_term_refs(2), ctypes.c_char_p()
            core.PL_put_chars(slots, core.PL_STRING | core.REP_UTF8, -1, request.encode())
            core.PL_call_predicate(None, core.PL_Q_NODEBUG, core.PL_predicate("exchange", 2, "bridge"), slots)
            core.PL_get_chars(slots + 1, ctypes.byref(reply), core.CVT_STRING | core.REP_UTF8)
            return (reply.value or b"").decode()
    finally:
        core.PL_discard_foreign_frame(frame)


def _json_escape(found: re.Match[str]) -> str:
    """Respell the few escapes in which a Prolog string differs from a JSON one."""
    wide, control = found.groups()
    if wide or control:
        return json.dumps(chr(int(wide, 16)) if wide else _CONTROLS[control])[1:-1]
    return found[0]
