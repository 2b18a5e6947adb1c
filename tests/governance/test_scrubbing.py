import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semio_runtime.governance.scrubbing import FILLER, scrub, spellings


def b64(text):
    return base64.b64encode(text.encode()).decode()


SPELLINGS = {
    "plain": str,
    "upper": str.upper,
    "url": lambda text: quote(text, safe=""),
    "url of upper": lambda text: quote(text.upper()),
    "url twice": lambda text: quote(quote(text)),
    "form": quote_plus,
    "json": lambda text: json.dumps(text)[1:-1],
    "json in a url": lambda text: quote(json.dumps(text)[1:-1]),
    "html": html.escape,
    "bytes": lambda text: repr(text.encode())[2:-1],
    "base64": b64,
    "base64 shifted by one": lambda text: b64(f":{text}:"),
    "base64 shifted by two": lambda text: b64(f"a:{text}"),
    "url-safe base64": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "base64 of json": lambda text: b64(json.dumps({"name": text})),
    "base64 in a url": lambda text: quote(b64(text), safe=""),
}
VALUES = st.text("abcXYZ019 éßİΣς李😀'\"+/@.-_\\&<\n", min_size=6, max_size=24).filter(
    lambda text: text == text.strip()
)


@pytest.mark.parametrize("spelling", SPELLINGS)
@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(VALUES)
def test_a_known_value_is_removed_however_it_is_spelled(spelling, value):
    assert (
        scrub(f"No match for ({SPELLINGS[spelling](value)}) here", spellings(value)) == f"No match for ({FILLER}) here"
    )


@pytest.mark.parametrize(
    "personal",
    [
        "o'neil+x@mail.example.com",
        "zoë@163.example",
        "mira%40example.com",
        b64("mira@example.com"),
        "+44 20 7946 0958",
        "+14155550132",
        "%2B14155550132",
        "(415) 555-0132",
        "415.555.0132",
        "020 7946 0958",
        "4242 4242 4242 4242",
        "4242424242424242",
        "3782-822463-10005",
        "078-05-1120",
    ],
)
def test_what_looks_personal_is_removed_without_being_known(personal):
    assert scrub(f"Bad value '{personal}'.", ()) == f"Bad value '{FILLER}'."


@pytest.mark.parametrize(
    "text",
    [
        "in_1MtHbELkdIwHu7ixl4OzzPMv cus_NffrFeUfNV2Hib 00Q5e00000AbCdEEAV INV-2027-000123",
        "6f1c2b9e-1234-4123-9123-123456789012 4620816365213515760 1700000000 1700000000000 4242424242424241",
        "1200.12, 12.50, +12000000.50, 1 200 000.00 and -1,200.00",
        "2027-12-04T09:12:00+01:00 04/12/2027 127.0.0.1:4200 HTTP 429",
        "crm.lead@1 crm.lead@1.email tool@1.2.3 Listing is Alright, 100% &c",
    ],
)
def test_ids_amounts_and_dates_are_left_alone(text):
    assert scrub(text, spellings("12") | spellings("Li") | spellings("Al") | spellings("1")) == text


def test_a_short_value_is_removed_where_it_stands_alone():
    assert scrub(f"Dear LI, name=li&b={b64('Li')}", spellings("Li")) == f"Dear {FILLER}, name={FILLER}&b={FILLER}"


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "'", "1 ", "+1", "%25", "\\", "&#"])
def test_long_repetitive_text_is_no_trouble(unit):
    assert scrub(unit * 30_000 + " mira@example.com", spellings("Okafor")).endswith(f" {FILLER}")
