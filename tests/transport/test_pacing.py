"""Pacing runs here on a simulated clock, against the sandbox's own sliding window, so minutes take milliseconds."""

import asyncio
import random
import selectors
from types import SimpleNamespace

import pytest

from semio_runtime.sandbox.limits import Limit, Throttle
from semio_runtime.transport import Message, pacing
from semio_runtime.transport.pacing import Governor, Pacer, Slots

LATENCY_S = 0.05


class SimulatedTime(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        self.now += (timeout or 0) + 1e-7
        return []


@pytest.fixture
def simulate(monkeypatch):
    clock = SimulatedTime()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now

    async def inline(function, *arguments):
        return function(*arguments)

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=loop.time))
    monkeypatch.setattr(asyncio, "to_thread", inline)
    yield loop.run_until_complete
    loop.close()


async def drive(calls, admits, pacers=(), workers=32, connect_s=0.5):
    """Make `calls` succeed. Return the seconds that took, and how many were throttled."""
    loop, governor, chance = asyncio.get_running_loop(), Governor(), random.Random(1)
    slots = Slots(workers)
    started, throttled, remaining = loop.time(), 0, iter(range(calls))

    async def work(number):
        nonlocal throttled
        connecting = chance.uniform(0.2, 1) * connect_s
        for _ in remaining:
            while not governor.stalled:
                if pacers:
                    await pacers[number % len(pacers)].turn()
                async with slots:
                    ticket = await governor.admit()
                    await asyncio.sleep(LATENCY_S * chance.uniform(0.4, 0.6) + connecting * (not pacers))
                    connecting = 0
                    accepted = admits(loop.time())
                    await asyncio.sleep(LATENCY_S / 2)
                if accepted:
                    governor.accepted(ticket)
                    slots.widen()
                    break
                governor.throttled(ticket, 0)
                throttled += 1
                await asyncio.sleep(0.2)

    await asyncio.gather(*map(work, range(workers)))
    return loop.time() - started, throttled


def window(calls, seconds):
    throttle = Throttle([Limit(calls, seconds)])
    return lambda now: throttle.admits("/", now)


def slices():
    free_at = 0

    def reserve(seconds):
        nonlocal free_at
        now = asyncio.get_running_loop().time()
        start = max(now, free_at)
        free_at = start + seconds
        return start - now

    return reserve


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.parametrize(("calls", "seconds"), [(10, 1), (100, 1), (100, 10)])
def test_a_declared_limit_is_nearly_reached_and_shared_by_processes(simulate, calls, seconds, processes):
    reserve = slices()
    pacers = [Pacer(calls / seconds, reserve) for _ in range(processes)]
    took, throttled = simulate(drive(1000, window(calls, seconds), pacers))
    assert 1000 / took >= 0.9 * calls / seconds
    assert throttled < 10


@pytest.mark.parametrize("workers", [8, 32])
@pytest.mark.parametrize(("calls", "seconds"), [(10, 1), (25, 1), (100, 1), (100, 10), (500, 60)])
def test_a_limit_that_nobody_declared_is_found(simulate, calls, seconds, workers):
    took, throttled = simulate(drive(6000, window(calls, seconds), workers=workers))
    assert 6000 / took >= 0.9 * calls / seconds
    assert throttled < 60


def test_a_run_starts_gently_and_is_soon_at_full_speed(simulate):
    assert simulate(drive(75, window(25, 1), workers=40, connect_s=0))[1] <= 15
    assert simulate(drive(4000, lambda now: True, workers=40, connect_s=0))[0] < 1.1 * 4000 / 40 * LATENCY_S


def test_stray_throttling_does_not_slow_a_run_to_a_crawl(simulate):
    chance = random.Random(2)
    free, _ = simulate(drive(4000, lambda now: True))
    spoiled, _ = simulate(drive(4000, lambda now: chance.random() > 0.05))
    assert spoiled < 2 * free


def test_the_rate_recovers_once_a_limit_is_lifted(simulate):
    limited, lifted_at = window(5, 1), SimulatedTime.now + 3
    took, _ = simulate(drive(4000, lambda now: now > lifted_at or limited(now)))
    assert took < 60


def test_a_spent_quota_ends_the_waiting(simulate):
    took, throttled = simulate(drive(1000, window(50, 86_400)))
    assert took < 300
    assert throttled < 150


@pytest.mark.parametrize(("hosted", "rate", "reserved"), [(False, None, 2), (True, None, 0), (True, 500, 1)])
def test_a_sandbox_is_paced_only_when_its_connection_says_so(api, store, monkeypatch, hosted, rate, reserved):
    names = []
    monkeypatch.setattr(store.pacing, "reserve", lambda name, seconds: names.append(name) or 0)
    limits = [{"calls": 100}, {"calls": 5, "path": "*/search"}, {"calls": 1, "path": "/other"}]
    api.connector |= {"hosted": hosted, "limits": limits}
    api.connection["rate"] = rate
    api.send(Message("GET", "/things/search"))
    assert len(names) == reserved
