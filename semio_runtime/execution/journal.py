"""Makes each call of a write happen once: intent, call, record; and recovery when the answer is lost."""

import asyncio
import hashlib
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from semio_runtime.execution.call import Find, Send
from semio_runtime.model.base import Json
from semio_runtime.model.contracts import Repeat
from semio_runtime.model.errors import Lost, Refused, StepError, Unavailable

MAX_SENDS = 5
BACKOFF_S = 0.1
SETTLE_S = 300
"""How long a vendor may go on working on a request that timed out. Until then, not finding it proves nothing."""
KEY_MARGIN = 0.95
"""A vendor key is trusted for this share of its window, since clocks differ."""


class Sent(TypedDict):
    """One call's page in a ledger entry. With no `answer`, nobody knows yet whether it took effect."""

    payload: Json
    key: str
    first_at: float
    settles_at: float
    answer: NotRequired[Json]


@dataclass(slots=True)
class Page:
    """The journal of one write. `calls` lives in its ledger entry, and `commit` makes that durable."""

    stamp: str
    key_seed: str
    repeat: Repeat
    calls: dict[str, Sent]
    commit: Callable[[], Awaitable[None]]
    brand_new: bool
    """What the next call hangs from was just created, so no earlier run can have made that call."""
    fallback_find: Find | None = None
    refusal: StepError | None = None
    """Raised where the write would begin anew, rather than be found."""
    prefix: str = ""
    sent: bool = False
    """This run sent a call that took effect."""
    first_try: bool = True
    """Every call so far was new, and was answered at once."""
    refused: bool = False
    """The vendor refused a call, as against a read between two calls."""

    async def once(
        self, name: str, payload: Json, send: Send, *, find: Find | None = None, repeat: Repeat | None = None
    ) -> Json:
        name = self.prefix + name
        call = self.calls.get(name)
        if call is not None and "answer" in call:
            self.brand_new = self.first_try = False
            return call["answer"]
        inherited = call is not None
        if call is None:
            if find is not None and not self.brand_new and (found := await find()) is not None:
                self.first_try, self.refusal = False, None
                return found
            if self.refusal is not None and not self.calls:
                raise self.refusal
            key = hashlib.sha256(f"{self.key_seed}/{name}".encode()).hexdigest()[:32]
            call = self.calls[name] = Sent(payload=payload, key=key, first_at=time.time(), settles_at=0)
        call["answer"] = await self._see_through(
            name, send, find or self.fallback_find, repeat or self.repeat, inherited
        )
        call["payload"] = None
        self.sent = True
        self.brand_new = self.first_try
        return call["answer"]

    @property
    def in_doubt(self) -> bool:
        return unanswered(self.calls)

    async def _see_through(self, name: str, send: Send, find: Find | None, repeat: Repeat, doubt: bool) -> Json:
        call = self.calls[name]
        trouble: StepError = Lost("an earlier run sent this write and never recorded the answer")
        for attempt in range(MAX_SENDS):
            if doubt:
                self.first_try = False
                # Looking first costs a read, but it holds even where the vendor has forgotten the key early.
                found, absent = await _look(call, find, repeat)
                if found is not None:
                    return found
                if not (absent or _resend_is_harmless(call, repeat)):
                    break
            settled_before = call["settles_at"]
            call["settles_at"] = time.time() + SETTLE_S
            await self._commit_intent(name, doubt)
            try:
                return await send(call["payload"], call["key"])
            except Lost as error:
                doubt, trouble = True, error
                if not error.running:
                    call["settles_at"] = settled_before
                await asyncio.sleep(BACKOFF_S * 2**attempt * random.uniform(0.5, 1))
            except StepError as error:
                call["settles_at"] = settled_before
                return await self._after_failure(name, error, find, repeat, doubt)
        else:
            if (found := (await _look(call, find, repeat))[0]) is not None:
                return found
        raise Lost(f"{trouble}; it may or may not have taken effect")

    async def _commit_intent(self, name: str, doubt: bool) -> None:
        try:
            await self.commit()
        except BaseException:
            if not doubt:
                del self.calls[name]
            raise

    async def _after_failure(self, name: str, error: StepError, find: Find | None, repeat: Repeat, doubt: bool) -> Json:
        """A refusal speaks only of the latest send: it does not clear an earlier one whose answer was lost."""
        if doubt:
            found, absent = await _look(self.calls[name], find, repeat)
            if found is not None:
                return found
            if not absent and isinstance(error, Refused | Unavailable):
                raise Lost(f"the answer to this write was lost, and then: {error}")
        if isinstance(error, Refused | Unavailable):
            del self.calls[name]
        self.refused = isinstance(error, Refused)
        raise error


def unanswered(calls: dict[str, Sent]) -> bool:
    return any("answer" not in call for call in calls.values())


async def _look(call: Sent, find: Find | None, repeat: Repeat) -> tuple[Json | None, bool]:
    """Return what the lookup found, and whether finding nothing proves that the call had no effect."""
    if find is None:
        return None, False
    settled = time.time() >= call["settles_at"]
    try:
        found = await find()
    except (Refused, Unavailable):
        return None, False
    return found, settled and not repeat.lookup_lags


def _resend_is_harmless(call: Sent, repeat: Repeat) -> bool:
    key_is_valid = repeat.kind == "key" and time.time() < call["first_at"] + repeat.window_s * KEY_MARGIN
    return key_is_valid or repeat.kind == "harmless"
