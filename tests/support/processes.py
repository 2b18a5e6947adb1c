"""Looks at the processes that a test has started."""

import subprocess


def _table():
    lines = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True).stdout
    return {int(pid): int(parent) for pid, parent, state in map(str.split, lines.splitlines()) if state[0] != "Z"}


def descendants(pid, table=None):
    table = table or _table()
    children = [child for child, parent in table.items() if parent == pid]
    return [each for child in children for each in (child, *descendants(child, table))]


def living(pids):
    return sorted(_table().keys() & set(pids))
