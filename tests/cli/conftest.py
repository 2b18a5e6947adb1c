import json
from dataclasses import dataclass

import pytest

from semio_runtime import Semio
from semio_runtime.cli import main
from tests.support.workspaces import invoice_inputs


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


@pytest.fixture
def semio(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        ended = Ended(code, *capsys.readouterr())
        assert "Semio failed with" not in ended.text, ended.text
        return ended

    return run


@pytest.fixture
def here(tmp_path, sandbox, monkeypatch):
    """The current folder is a new workspace on the sandbox."""
    root = Semio.init(tmp_path / "workspace", sandbox=sandbox.url).workspace.root
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def invoice(semio, here, prefect_server):
    """Runs the flagship, with its inputs as keywords."""

    def run(*options, **inputs):
        settings = [word for name, value in invoice_inputs(**inputs).items() for word in ("--set", f"{name}={value}")]
        return semio("run", "invoice_lead", *settings, *options)

    return run
