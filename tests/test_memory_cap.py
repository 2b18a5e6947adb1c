"""Files past the stated limits are refused with a reason, in a process that has little memory."""

import gzip
import subprocess
import sys
import zipfile

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (800 << 20, 800 << 20))
from semio_runtime.cli import main
sys.exit(main(sys.argv[1:]))
"""
LAUGHS = "x-0: &a0 [ha, ha]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
DEEP = "[" * 200_000 + "]" * 200_000
CHECK = ("check",)
BUILD = ("build", "{}", "--name", "big")
RUN = ("run", "invoice_lead", "--rows", "{}")


def text(content):
    return lambda path: path.write_text(content)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(4 << 30)


def gzipped(path):
    path.write_bytes(gzip.compress(b" " * (1 << 20)) * 2048)


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("xl/a.xml", "w") as part:
        for _ in range(520):
            part.write(b" " * (1 << 20))


CASES = {
    "connectors/big/aliases.yaml": (text(f"{LAUGHS}tools: *a11"), CHECK, "alias"),
    "connectors/big/deep.yaml": (text(f"tools: {DEEP}"), CHECK, "nest"),
    "flows/huge.yaml": (sparse, CHECK, "64"),
    "aliases.yaml": (text(f"openapi: 3.0.0\n{LAUGHS}paths: *a11"), BUILD, "alias"),
    "deep.json": (text(f'{{"openapi": "3.0.0", "paths": {DEEP}}}'), BUILD, "nest"),
    "huge.json.gz": (gzipped, BUILD, "64"),
    "huge.csv": (sparse, RUN, "200"),
    "deep.jsonl": (text(f'{{"email": {DEEP}}}\n'), RUN, "nest"),
    "huge.xlsx": (zipped, RUN, "500"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused(workspace, sandbox, name):
    write, command, cause = CASES[name]
    root = workspace().workspace.root
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    write(root / name)
    words = [word.format(name) for word in command]
    ended = subprocess.run([sys.executable, "-c", CAPPED, *words], cwd=root, capture_output=True, text=True)
    (root / name).unlink()

    assert ended.returncode == 2, ended.stderr
    assert name in ended.stderr
    assert cause in ended.stderr
    assert sandbox.control.requests() == []
