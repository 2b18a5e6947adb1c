"""A stamp kept in a note, for vendors whose records have no place meant for one."""

import re

_MARK = re.compile(r"\n?\[semio ([0-9a-f]{32})\]")


def marked(note: str | None, stamp: str) -> str:
    return f"{note}\n[semio {stamp}]" if note else f"[semio {stamp}]"


def stamp_in(note: str | None) -> str | None:
    found = _MARK.search(note or "")
    return found[1] if found else None


def unmarked(note: str | None) -> str | None:
    return note and _MARK.sub("", note)
