import itertools

import pytest

from semio_runtime import Semio
from tests.support.workspaces import make_workspace

UNUSED = "http://127.0.0.1:9"


@pytest.fixture(scope="session")
def vendors(tmp_path_factory):
    """Makes a workspace that is connected to the built-in vendors. Planning calls none of them."""
    return lambda **options: make_workspace(tmp_path_factory.mktemp("vendors"), UNUSED, **options)


@pytest.fixture(scope="session")
def everything(vendors):
    return vendors(policy={"effects": "delete"})


@pytest.fixture
def contracts(tmp_path):
    """Makes a workspace from one file of contracts, and perhaps a semio.yaml and a job named `job`."""
    numbers = itertools.count()

    def make(text, settings=None, job=None):
        root = tmp_path / str(next(numbers))
        files = {"connectors/acme/connector.yaml": text, "semio.yaml": settings, "flows/job.yaml": job}
        for name, content in files.items():
            if content is not None:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(content)
        return Semio.open(root)

    return make
