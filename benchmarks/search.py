"""Measures tool search and the compact listing on outside data.

    python -m benchmarks.search DATA [recall] [others] [speed] [tokens] [--show]

DATA holds specs/NAME.{json,yaml}.gz and restbench/tmdb.json. `--show` prints the misses. `tokens` needs the `bench`
group, and counts with GPT-2's tokenizer.
"""

import gzip
import json
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from benchmarks.openapi import built, documents, outline, run_parts
from benchmarks.search_requests import REQUESTS
from semio_runtime import Semio

Case = tuple[str, set[str]]


def _report(title: str, semio: Semio, cases: Iterable[Case], show: bool) -> None:
    at_5, at_10 = [], []
    for request, gold in cases:
        assert gold <= semio.workspace.catalog.tools.keys(), gold
        found = [hit.tool for hit in semio.search(request, limit=10)]
        at_5.append(len(gold.intersection(found[:5])) / len(gold))
        at_10.append(len(gold.intersection(found)) / len(gold))
        if show and at_5[-1] < 1:
            print(f"  {request}\n    missed {sorted(gold.difference(found[:5]))}\n    found {found[:5]}")
    print(f"{title:24} n={len(at_5):<3} recall@5 {statistics.mean(at_5):.3f}  recall@10 {statistics.mean(at_10):.3f}")


def _restbench(data: Path) -> list[dict[str, Any]]:
    return list(json.loads((data / "restbench" / "tmdb.json").read_text()))


def recall(data: Path, scratch: Path, show: bool) -> None:
    """The odd requests were in view while the rules were written; the even ones were not, and are never shown."""
    tools = {outline(each.path): each.tool for each in built(data, "tmdb", scratch).operations}
    cases = [(c["query"], {tools[outline(call.split()[1])] for call in c["solution"]}) for c in _restbench(data)]
    semio = Semio.open(scratch / "tmdb")
    _report("odd requests (tuned on)", semio, cases[::2], show)
    _report("even requests (held out)", semio, cases[1::2], show=False)
    _report("all", semio, cases, show=False)


def others(data: Path, scratch: Path, show: bool) -> None:
    """Model-labelled requests, of which all but Stripe's and Prefect's were in view while the rules were written."""
    for name, requests in REQUESTS.items():
        if name == "built-in":
            semio, prefix = Semio.init(scratch / name), ""
        else:
            built(data, name, scratch)
            semio, prefix = Semio.open(scratch / name), f"{name}."
        _report(name, semio, [(text, {prefix + tool for tool in gold.split()}) for text, gold in requests], show)


def speed(data: Path, scratch: Path, show: bool) -> None:
    """The real documents, imported again under new names until there are 10,000 tools."""
    paths, operations, copy = list(documents(data).items()), 0, 0
    while operations < 10_000:
        name, path = paths[copy % len(paths)]
        operations += len(Semio.build(path, f"{name}{copy}", scratch).operations)
        copy += 1
    semio = Semio.open(scratch)
    requests = [case["query"] for case in _restbench(data)] + [text for each in REQUESTS.values() for text, _ in each]
    times = []
    for request in [requests[0], *requests]:
        started = time.process_time()
        semio.search(request)
        times.append(1000 * (time.process_time() - started))
    first, warm = times[0], sorted(times[1:])
    print(
        f"{len(semio.workspace.catalog.tools):,} tools. CPU of the first query, which makes the index: {first:.0f} ms"
    )
    print(f"warm: median {statistics.median(warm):.1f} ms, 95% {warm[len(warm) * 95 // 100]:.1f}, most {warm[-1]:.1f}")


def tokens(data: Path, scratch: Path, show: bool) -> None:
    """A tool's raw schema is its operation and what that refers to, as compact JSON with no examples or extensions."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    ratios = []
    for name, path in documents(data).items():
        operations = built(data, name, scratch).operations
        operations = operations[:: max(1, len(operations) // 40)]
        document = _document(path)
        listing = Semio.open(scratch / name).listing([each.tool for each in operations])
        ours = len(tokenizer.encode(listing).ids) / len(operations)
        raw = [_raw(document, document["paths"][each.path][each.method.lower()]) for each in operations]
        theirs = statistics.median(len(tokenizer.encode(each).ids) for each in raw)
        ratios.append(theirs / ours)
        print(f"{name:12} listing {ours:4.0f} tokens a tool   raw (median) {theirs:7.0f}   {ratios[-1]:6.1f}x")
    print(f"median over the documents: {statistics.median(ratios):.1f}x")


def _document(path: Path) -> Any:
    text = gzip.decompress(path.read_bytes())
    return json.loads(text) if ".json" in path.suffixes else yaml.load(text, yaml.CSafeLoader)


def _raw(document: Any, operation: Any, depth: int = 2) -> str:
    """References are followed only `depth` deep, since in some documents every schema leads to all the others."""
    parts, level = {"": operation}, [operation]
    for _ in range(depth):
        references = {each for node in level for each in _references(node)} - parts.keys()
        for reference in sorted(references):
            node = document
            for key in reference.split("/")[1:]:
                node = node[key]
            parts[reference] = node
        level = [parts[reference] for reference in references]
    return json.dumps(_bare(list(parts.values())), separators=(",", ":"), default=str)


def _bare(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _bare(value) for key, value in node.items() if not str(key).startswith(("example", "x-"))}
    return list(map(_bare, node)) if isinstance(node, list) else node


def _references(node: Any) -> Iterable[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)


if __name__ == "__main__":
    run_parts(__doc__, recall, others, speed, tokens)
