import json

import pytest

from semio_runtime.catalog import documents
from semio_runtime.catalog.documents import Source
from semio_runtime.model.errors import DefinitionError


@pytest.fixture
def read(tmp_path):
    def read(content, name="f.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Source(tmp_path / name, name).documents())

    return read


@pytest.mark.parametrize(
    "text", ["12345678", "1e345678", "00123456", "0x1f", "1_000", "12.10", "no", "2030-01-31", "-0"]
)
def test_a_scalar_reads_back_as_it_was_written(read, text):
    [(_, data)] = read(f"a: {text}")
    assert str(data["a"]) == text


def test_numbers_booleans_and_null_have_their_types_unless_quoted(read):
    [(_, data)] = read("[1, -2.5, 1.0e-05, true, null, '1', \"true\", !!str 2]")
    assert data == [1, -2.5, 1e-05, True, None, "1", "true", "2"]


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(read):
    [(place, data)] = read("\ufeffa: 1\r\nb: |\r\n  x\r\nc:\t[2]\r\n")
    assert data == {"a": 1, "b": "x\n", "c": [2]}
    assert str(place.at("c")) == "f.yaml:4"


def test_json_may_be_indented_with_tabs_and_hold_escaped_emoji(read):
    content = {"a": {"b": "\N{ROCKET}/"}}
    [(place, data)] = read(json.dumps(content, indent="\t"), "f.json")
    assert data == content
    assert str(place.at("a", "b")) == "f.json:3"


def test_merges_and_several_documents(read):
    found = read("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}\n---\n---\nd: 4\n")
    assert found[0][1]["c"] == {"x": 1, "y": 3, "z": 2}
    assert [str(place) for place, _ in found] == ["f.yaml:1", "f.yaml:6"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: {c: 1,\n    c: 2}", "f.yaml:3: `c` is given twice"),
        ("a:\n\tb: 1", "f.yaml:2: this line has a tab"),
        ("a: 1\nb: {c: /x/{y}}", "f.yaml:2: .* put that text in quotes"),
        ("a: {email}\nb: {{x}: 1}", "f.yaml:2: a key must be plain text"),
        ("a: [1,\nb: 2\n", "starts on line 1"),
        ("a: !!python/object x", "f.yaml:1: YAML tags"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", "no-break space"),
        ("```yaml\na: 1\n```", "f.yaml:1: a code fence"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 2000}]", "aliases expand"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: 1\nb: caf\xe9".encode("latin-1"), "f.yaml:2: the file is not UTF-8"),
        ("a: 1".encode("utf-16"), "not UTF-8"),
        ("a: 1\nb: \x00", "f.yaml:2: the file holds a control character"),
        ("[" * 5000 + "]" * 5000, "nested past the limit"),
        ("- " * 5000 + "a", "nested past the limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "aliases expand"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DefinitionError, match=message):
        read(content)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(DefinitionError, match="over the limit"):
        read("a: 12345678901")
