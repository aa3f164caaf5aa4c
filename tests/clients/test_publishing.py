"""`publish`, against `ulak dev` and against a server that plays its bad days."""

import json
import threading

import pytest
from local import Subscriber

UNAVAILABLE = {"status": 503, "code": "unavailable"}


def event(event_id, **fields):
    return {"tenant": "acme", "id": event_id, "type": "order.paid", "data": "{}"} | fields


def outcomes(answer):
    return [(result["outcome"], result.get("code")) for result in answer["results"]]


@pytest.fixture
def api():
    """Answers with the entries of `replies` in turn. A list is the results of a 200."""
    with Subscriber() as server:
        server.replies = []

        def answer(_):
            reply = server.replies.pop(0)
            return (200, json.dumps({"results": reply}).encode()) if isinstance(reply, list) else reply

        server.answer = answer
        server.ids = lambda: [[one["id"] for one in json.loads(sent.body)["events"]] for sent in server.requests]
        yield server


def test_any_number_and_size_of_events_arrive_with_their_bytes(library, gateway):
    subscriber = gateway.add_subscriber("many", body="data", event_types=["order.large"])
    large = [f'{{"n": {n}.10, "pad": "{"ş" * 130_000}"}}' for n in range(5)]
    events = [event(f"e{n}", tenant="many") for n in range(101)]
    events += [
        event(f"large{n}", tenant="many", type="order.large", data=data, subject="A") for n, data in enumerate(large)
    ]

    # As they come out of a file or a secret.
    address = {"url": gateway.addresses["api_url"] + "/\n", "api_key": gateway.addresses["api_key"] + "\r\n"}
    answer = library.call("publish", events=events, **address)

    assert [(result["id"], result["outcome"]) for result in answer["results"]] == [
        (one["id"], "accepted") for one in events
    ]
    assert sorted(delivery.body.decode() for delivery in subscriber.wait(5)) == large


def test_a_refused_event_fails_alone_and_loudly(library):
    too_deep = "[" * 200 + "]" * 200
    answer = library.call(
        "publish", events=[event("a"), event("a"), event("a", data="1"), event("b", data=too_deep), event("c")]
    )
    assert [outcome for outcome, _ in outcomes(answer)] == ["accepted", "accepted", "refused", "refused", "accepted"]
    assert answer["error"].startswith("2 of 5 events were not accepted. The first is a (refused): id_reused")


def test_a_wrong_key_refuses_no_event(library):
    answer = library.call("publish", events=[event("a")], api_key="wrong")
    assert [(result["outcome"], result["status"]) for result in answer["results"]] == [("unknown", 401)]


def test_bad_input_sends_nothing_and_shows_no_key(library, api):
    with pytest.raises(RuntimeError, match="InvalidEvent: id: must be"):
        library.call("publish", events=[event("a"), event("b c")], url=api.url)
    with pytest.raises(RuntimeError, match="no spaces or line breaks") as failure:
        library.call("publish", events=[event("a")], url=api.url, api_key="private\npart")
    assert "private" not in str(failure.value)
    assert api.requests == []


def test_only_what_is_unknown_is_sent_again(library, api):
    refused = {"status": 409, "code": "id_reused"}
    api.replies = [(429, b""), (502, b"<html>"), [{"status": 202}, UNAVAILABLE, refused], [{"status": 202}]]
    answer = library.call("publish", events=[event("a"), event("b"), event("c")], url=api.url)
    assert outcomes(answer) == [("accepted", None), ("accepted", None), ("refused", "id_reused")]
    assert api.ids() == [["a", "b", "c"]] * 3 + [["b"]]


def test_later_events_wait_behind_one_that_is_unknown(library, api):
    api.replies = [[UNAVAILABLE] + [{"status": 202}] * 99, [UNAVAILABLE]]
    answer = library.call("publish", events=[event(f"e{n}") for n in range(101)], url=api.url, attempts=2)
    assert outcomes(answer) == [("unknown", "unavailable")] + [("accepted", None)] * 99 + [("unknown", None)]
    assert api.ids()[1:] == [["e0"]]


@pytest.mark.parametrize("reply", [(200, b"<html>"), [], (302, b"/elsewhere"), (413, b"a proxy's limit")], ids=str)
def test_another_server_s_reply_is_never_taken_for_ulak_s(library, api, reply):
    api.replies = [reply]
    assert outcomes(library.call("publish", events=[event("a")], url=api.url)) == [("unknown", None)]
    assert [request.path for request in api.requests] == ["/v1/events"]


def test_a_server_that_hangs_is_given_up(library, api):
    released = threading.Event()
    api.handle_error = lambda *_: None  # Nobody is left to read the late replies.
    api.answer = lambda _: released.wait() and (503, b"")
    answer = library.call("publish", events=[event("a")], url=api.url, attempts=2, timeout=0.1)
    released.set()
    assert "(unknown): no response" in answer["error"]
