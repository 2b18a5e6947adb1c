"""Python data as the text of Prolog terms.

Prolog reads this text as data and never calls it. Every string becomes a quoted atom, so none can add structure.
"""

import re
from collections.abc import Iterable
from decimal import Decimal

_UNSAFE = re.compile(r"[\x00-\x1f'\\\x7f\ud800-\udfff]")


class Term(str):
    """Text that is already a term."""

    __slots__ = ()


def atom(text: str) -> str:
    return f"'{_UNSAFE.sub(_escape, text)}'"


def atoms(texts: Iterable[str]) -> str:
    """An ordered set of atoms. Prolog orders atoms by code point, as Python does."""
    return f"[{','.join(map(atom, sorted(set(texts))))}]"


def compound(name: str, *arguments: object) -> Term:
    return Term(f"{atom(name)}({','.join(map(term, arguments))})")


def pairs(items: Iterable[tuple[str, object]]) -> list[Term]:
    return [compound("-", key, value) for key, value in items]


def term(value: object) -> str:
    """None is `[]`, which no text can equal. A sequence is a list, a set an ordered set, and a dict a dict."""
    match value:
        case Term():
            return value
        case str():
            return atom(value)
        case None:
            return "[]"
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float() | Decimal():
            return repr(float(value))
        case list() | tuple():
            return f"[{','.join(map(term, value))}]"
        case set() | frozenset():
            return atoms(value)
        case dict():
            return f"dict{{{','.join(f'{atom(key)}: {term(item)}' for key, item in value.items())}}}"
    raise TypeError(f"a {type(value).__name__} has no Prolog form")


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{0xFFFD if 0xD800 <= code <= 0xDFFF else code:x}\\"  # Prolog has no lone surrogates.
