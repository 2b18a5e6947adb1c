"""A company's domain, which people enter in a CRM as any of several web addresses."""

import re

_DOMAIN = re.compile(r"\s*(?:https?://)?(?:www\.)?([^/?#\s]*)")


def bare(address: str | None) -> str | None:
    found = _DOMAIN.match(address.lower()) if address else None
    return found[1] if found else None


def spellings(domains: list[str], schemes: tuple[str, ...] = ("",), endings: tuple[str, ...] = ("",)) -> list[str]:
    hosts = [f"{www}{bare(domain)}" for domain in domains for www in ("", "www.")]
    return [scheme + host + ending for host in dict.fromkeys(hosts) for scheme in schemes for ending in endings]
