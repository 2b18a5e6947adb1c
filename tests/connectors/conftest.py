import pytest

from semio_runtime.execution import journal
from semio_runtime.transport import retries


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF_S", 0.002)
    monkeypatch.setattr(journal, "BACKOFF_S", 0.002)


@pytest.fixture
def semio(workspace):
    return workspace(policy={"effects": "delete"})
