"""An OAuth 2 token endpoint's state. The client id and secret, the first refresh token and the code are `sandbox`."""

import math
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from semio_runtime.sandbox.standin import Clock
from semio_runtime.sandbox.wire import Refusal

CREDENTIAL = "sandbox"


@dataclass(frozen=True)
class Terms:
    """Seconds until an access token expires, a refresh token is replaced on use, and an unused one lapses."""

    lifetime: float
    rotate_after: float = math.inf
    idle_limit: float = math.inf
    reuse_revokes: bool = False


@dataclass(frozen=True)
class Tokens:
    access: str
    refresh: str | None
    refresh_is_new: bool


class Authority:
    def __init__(self, clock: Clock, grant_types: Collection[str]) -> None:
        self._clock = clock
        self._grant_types = grant_types
        self._expiries: dict[str, float] = {}
        self._refresh: str | None = CREDENTIAL
        self._retired: set[str] = set()
        self._rotated = self._used = clock.now()

    def accepts(self, token: str | None) -> bool:
        return token == CREDENTIAL or self._expiries.get(token or "", 0) > self._clock.now()

    def issued(self, token: str | None) -> bool:
        return token in self._expiries

    def expire(self) -> None:
        self._expiries = dict.fromkeys(self._expiries, 0)

    def exchange(self, client: tuple[str | None, str | None], form: dict[str, str], terms: Terms) -> Tokens:
        grant, now = form.get("grant_type"), self._clock.now()
        if grant not in self._grant_types:
            raise _refusal("unsupported_grant_type", "This grant type is not supported.")
        if client != (CREDENTIAL, CREDENTIAL):
            raise _refusal("invalid_client", "The client id or secret is wrong.")
        before = self._refresh
        if grant == "authorization_code":
            if form.get("code") != CREDENTIAL:
                raise _refusal("invalid_grant", "The authorization code is wrong.")
            self._rotate()
            self._used = now
        elif grant == "refresh_token":
            self._redeem(form.get("refresh_token", ""), terms)
        access = f"access-{secrets.token_hex(12)}"
        self._expiries[access] = now + terms.lifetime
        return Tokens(access, None if grant == "client_credentials" else self._refresh, self._refresh != before)

    def _redeem(self, token: str, terms: Terms) -> None:
        now = self._clock.now()
        if terms.reuse_revokes and token in self._retired:
            self._refresh = None
            self.expire()
        if token != self._refresh or now - self._used > terms.idle_limit:
            raise _refusal("invalid_grant", "The refresh token has expired or was revoked.")
        self._used = now
        if now - self._rotated >= terms.rotate_after:
            self._rotate()

    def _rotate(self) -> None:
        if self._refresh:
            self._retired.add(self._refresh)
        self._refresh, self._rotated = f"refresh-{secrets.token_hex(12)}", self._clock.now()


def _refusal(error: str, description: str) -> Refusal:
    return Refusal(400, {"error": error, "error_description": description})
