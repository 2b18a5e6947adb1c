"""Follows docs/tutorial.md as a reader would. Only the ports differ."""

import re
import runpy
import shlex
import threading
from pathlib import Path

import httpx

from semio_runtime.cli import main
from tests.support.vendors import invoices_at

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def save(text):
    name, _, content = text.removeprefix("# ").partition("\n")
    path = Path(name)
    if path.exists():
        content = re.sub(r"(?m)^connections:.*\n", lambda heading: heading[0] + content, path.read_text())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def type_in(command, monkeypatch, capsys):
    program, *words = shlex.split(command)
    if program == "cd":
        monkeypatch.chdir(*words)
    elif program == "export":
        monkeypatch.setenv(*words[0].split("="))
    elif program == "curl":
        headers = dict(words[at + 1].split(": ") for at, word in enumerate(words) if word == "-H")
        return httpx.post(words[1], headers=headers, content=words[-1], trust_env=False).text
    else:
        assert (program, main(words)) == ("semio", 0), capsys.readouterr()
    return capsys.readouterr().out


def test_the_tutorial(sandbox, prefect_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    (_, script), *blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL)
    api = runpy.run_path(str(save(script.replace("8200", "0"))))
    server = api["server"]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        for language, text in blocks:
            text = text.replace("http://127.0.0.1:8100", sandbox.url).replace(":8200", f":{server.server_port}")
            if language != "console":
                save(text)
                continue
            for step in text.removeprefix("$ ").split("\n$ "):
                command, *expected = step.splitlines()
                shown = type_in(command, monkeypatch, capsys)
                assert all(part in shown for part in expected), shown
    finally:
        server.shutdown()
        server.server_close()
    [invoice] = invoices_at(sandbox, "stripe")
    assert (invoice["total"], invoice["customer_email"]) == (4900, "ada@example.com")
    assert list(api["SEATS"].values()) == [{"id": "seat-1", "member": 1042, "invoice": invoice["number"]}]
