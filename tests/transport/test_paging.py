import pytest

from semio_runtime.model.errors import BadOutput, Refused
from semio_runtime.model.http import Paging
from semio_runtime.transport import Message, pages
from tests.support.http_server import Reply, Server

ITEMS = list(range(1, 8))


def listed(api, paging, message=None):
    async def read(session):
        found = pages(session, message or Message("GET", "/items"), Paging(**paging), lambda b: b["items"], api.meter)
        return [item async for page in found for item in page["items"]]

    return api.run(read)


def serve(request):
    """Three a page, whatever size is asked for, and every way of saying where the next page is."""
    given = request.json if request.body else request.params
    start = int(given.get("offset", given.get("after", (int(given.get("page", 1)) - 1) * 3)))
    more = start + 3 < len(ITEMS)
    following = f"/items?after={start + 3}" if more else None
    link = f'</items?after=0>; rel="first", <{following}>; rel="next"' if more else '</items?after=3>; rel="prev"'
    body = {"items": ITEMS[start : start + 3], "more": more, "total": len(ITEMS), "url": following}
    return Reply(body, headers={"link": link})


@pytest.mark.parametrize(
    ("paging", "calls"),
    [
        ({"kind": "page", "param": "page", "size_param": "limit", "size": 50}, 4),
        ({"kind": "offset", "param": "offset", "size_param": "limit", "size": 50}, 4),
        ({"kind": "offset", "param": "offset", "total": "total"}, 3),
        ({"kind": "offset", "param": "offset", "in": "body", "more": "more"}, 3),
        ({"kind": "cursor", "param": "after", "next": "items[-1]", "more": "more"}, 3),
        ({"kind": "url", "next": "url"}, 3),
        ({"kind": "link"}, 3),
    ],
)
def test_each_kind_of_paging_reads_everything(api, server, paging, calls):
    server.answer = serve
    assert listed(api, paging, Message("POST", "/items") if "in" in paging else None) == ITEMS
    assert len(server.seen) == calls


@pytest.mark.parametrize(
    ("paging", "replies", "said"),
    [
        ({"kind": "url", "next": "url", "more": "more"}, [{"items": [1], "more": True}], "gave no way"),
        ({"kind": "url", "next": "url", "total": "total"}, [{"items": [1], "total": 2}], "gave no way"),
        ({"kind": "page", "param": "p", "total": "n"}, [{"items": [1], "n": 5}, {"items": [], "n": 5}], "gave no way"),
        ({"kind": "page", "param": "ignored"}, [{"items": [1]}], "same page came twice"),
        ({"kind": "url", "next": "url"}, [{"items": [], "url": "/items?again"}], "in a circle"),
        ({"kind": "url", "next": "url"}, [{"items": [1], "url": "/gone"}, Reply(status=404)], "was not found"),
    ],
)
def test_a_listing_that_stops_short_is_an_error(api, server, paging, replies, said):
    server.script(*replies)
    with pytest.raises(BadOutput, match=f"incomplete.*{said}"):
        listed(api, paging)


def test_credentials_never_follow_a_paging_link_to_another_host(api, server):
    with Server() as other:
        for url in (f"{other.url}/items", f"{other.url.removeprefix('http:')}/items"):
            server.script({"items": [1], "url": url})
            with pytest.raises(Refused, match="another host"):
                listed(api, {"kind": "url", "next": "url"})
    assert other.seen == []


def test_a_key_in_the_query_goes_once_with_each_page(api, server):
    api.connector["auth"] = {"kind": "query", "name": "key"}
    api.connection["token"] = {"value": "k"}
    server.script({"items": [1], "url": "/items?p=2"}, {"items": [2], "url": "/items?p=3&key=k"}, {"items": [3]})
    assert listed(api, {"kind": "url", "next": "url"}) == [1, 2, 3]
    assert [seen.target for seen in server.seen] == ["/items?key=k", "/items?p=2&key=k", "/items?p=3&key=k"]
