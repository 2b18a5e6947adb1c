from textwrap import dedent

import pytest

from semio_runtime.catalog import load_workspace
from semio_runtime.model.errors import DefinitionError

PATHS = {"acme": "connectors/acme/connector.yaml", "settings": "semio.yaml", "job": "flows/job.yaml"}


@pytest.fixture
def load(tmp_path):
    """Write files into the test's workspace, by path or by a name in PATHS, and load it."""

    def load(acme=None, files=None, **named):
        (tmp_path / "connectors").mkdir(exist_ok=True)
        for name, text in {"acme": acme, **named, **(files or {})}.items():
            if text is not None:
                path = tmp_path / PATHS.get(name, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return load_workspace(tmp_path)

    return load


@pytest.fixture
def refusal(load):
    """The message with which such a workspace is refused."""

    def refusal(*arguments, **named):
        with pytest.raises(DefinitionError) as caught:
            load(*arguments, **named)
        return str(caught.value)

    return refusal
