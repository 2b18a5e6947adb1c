import pytest

from semio_runtime.execution import journal, run


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(journal, "BACKOFF_S", 0.001)
    monkeypatch.setattr(run, "GRACE_S", 0.05)
