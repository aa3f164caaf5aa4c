"""What docs/guides/aws/upgrade.md says about a rollback, checked with the previous release's own command.

Each test writes with this release, kills it, and goes on with the previous one on the same folder.
"""

import json
import secrets
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import local
import pytest
import released
from local import eventually

ACME = "/v1/tenants/acme"
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def current(tmp_path):
    return lambda: local.dev("ulak", data=tmp_path)


@pytest.fixture
def previous(tmp_path):
    return lambda: local.dev(released.command(), data=tmp_path)


@pytest.fixture
def subscriber():
    with local.Subscriber() as server:
        yield server


def add_endpoint(dev, subscriber, name="main", **settings):
    return dev.call("POST", f"{ACME}/endpoints", {"url": f"{subscriber.url}/{name}", "uid": name, **settings})


def publish(dev, event_id, **fields):
    dev.call("POST", f"{ACME}/events", {"id": event_id, "type": "order.paid", "data": {"total": 1}, **fields})


def deliveries(dev):
    return {delivery["event_id"]: delivery for delivery in dev.call("GET", f"{ACME}/deliveries")["data"]}


def wait_for(dev, event_id, **wanted):
    def find():
        delivery = deliveries(dev).get(event_id, {})
        return delivery if wanted.items() <= delivery.items() else None

    return eventually(find, f"the delivery of {event_id} to have {wanted}")


def finish(dev, job):
    eventually(lambda: dev.call("GET", f"/v1/jobs/{job['id']}")["status"] == "done", "the job")


def arrived(subscriber):
    return [json.loads(request.body)["id"] for request in subscriber.requests if request.status == 200]


def status_of(dev, path):
    try:
        dev.call("GET", path)
    except urllib.error.HTTPError as error:
        return error.code
    return 200


def provide(dev, source, event_id, body):
    url = dev.addresses["ingest_url"] + urlsplit(source["url"]).path
    request = urllib.request.Request(url, json.dumps(body).encode(), {"webhook-id": event_id})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def test_received_events_and_their_ids_are_kept(current, previous):
    large = {"noise": secrets.token_hex(100_000)}
    with current() as dev:
        source = dev.call("POST", "/v1/sources", {"name": "forms", "provider": "token"})
        provide(dev, source, "small", {})
        provide(dev, source, "large", large)
        eventually(lambda: len(dev.call("GET", "/v1/sources/forms/events?status=processed")["data"]) == 2, "both")
        dev.call("PATCH", "/v1/sources/forms", {"closed": True})

    with previous() as dev:
        provide(dev, source, "small", {})
        provide(dev, source, "later", {})  # The closed source is open again.
        eventually(lambda: "later" in dev.handed_on(), "the later event")
        assert dev.handed_on() == ["large", "later", "small"]
        [event] = dev.call("GET", "/v1/sources/forms/events?event_id=large")["data"]
        assert dev.call("GET", f"/v1/sources/forms/events/{event['id']}/body") == large

    with current() as dev:
        assert len(dev.call("GET", "/v1/sources/forms/events")["data"]) == 3
        assert dev.call("GET", "/v1/sources/forms")["closed"]


def test_a_delivered_event_is_not_sent_again_and_a_pending_one_goes_on(current, previous, subscriber):
    with current() as dev:
        secret = add_endpoint(dev, subscriber, retry={"waits": [3] * 20})["secret"]
        key = dev.call("POST", "/v1/keys", {"name": "support", "role": "operator"})["key"]
        publish(dev, "delivered")
        publish(dev, "large", data={"noise": secrets.token_hex(10_000)})
        attempts = f"{ACME}/deliveries/{wait_for(dev, 'delivered', status='delivered')['id']}/attempts"
        wait_for(dev, "large", status="delivered")
        subscriber.answer = lambda _: (503, b"")
        publish(dev, "pending")
        subscriber.wait("/main", 3)
        eventually(lambda: deliveries(dev).get("pending", {}).get("next_attempt_at"), "the retry")
    subscriber.answer = lambda _: (200, b"")

    with previous() as dev:
        assert dev.call("GET", f"{ACME}/endpoints/main/secret")["secret"] == secret
        publish(dev, "delivered")
        publish(dev, "later")
        for event_id in ("pending", "later"):
            wait_for(dev, event_id, status="delivered")
        eventually(lambda: len(dev.call("GET", f"{ACME}/events")["data"]) == 4, "the feed")
        assert sorted(arrived(subscriber)) == ["delivered", "large", "later", "pending"]
        assert status_of(dev, "/v1/audit") == status_of(dev, "/v1/status") == 200
        dev.addresses["api_key"] = key
        assert dev.call("GET", attempts)["data"] == []

    with current() as dev:
        assert [attempt["status_code"] for attempt in dev.call("GET", attempts)["data"]] == [200]
        assert {delivery["status"] for delivery in deliveries(dev).values()} == {"delivered"}


def test_a_paused_endpoints_deliveries_fail_and_can_be_recovered(current, previous, subscriber):
    with current() as dev:
        add_endpoint(dev, subscriber, status="paused")
        publish(dev, "held")
        wait_for(dev, "held", held=True)

    with previous() as dev:
        wait_for(dev, "held", status="failed", reason="endpoint_inactive")
        dev.call("PATCH", f"{ACME}/endpoints/main", {"status": "active"})
        dev.call("POST", f"{ACME}/endpoints/main/recover", {"since": LONG_AGO})
        wait_for(dev, "held", status="delivered")
    assert arrived(subscriber) == ["held"]


def test_a_paused_tenants_deliveries_are_sent_in_the_events_own_version(current, previous, subscriber):
    with current() as dev:
        add_endpoint(dev, subscriber, event_types=["order.paid@2"], ordered=True)
        dev.call("PUT", ACME, {"paused": True})
        publish(dev, "held", variants={"2": {"cents": 100}}, subject="A-1", tags=["cus_42"])
        wait_for(dev, "held", held=True)

    with previous() as dev:
        wait_for(dev, "held", status="delivered")
    assert [json.loads(request.body)["data"] for request in subscriber.requests] == [{"total": 1}]


def test_a_disabled_endpoint_gets_its_tenants_events_set_aside(current, previous, subscriber):
    with current() as dev:
        add_endpoint(dev, subscriber)
        add_endpoint(dev, subscriber, "other", status="disabled")

    with previous() as dev:
        assert status_of(dev, f"{ACME}/endpoints") == 500
        publish(dev, "meanwhile")
        eventually(lambda: dev.call("GET", "/v1/set-aside")["data"], "the row to be set aside")

    with current() as dev:
        finish(dev, dev.call("POST", "/v1/set-aside/replay", {}))
        subscriber.wait("/main")
    assert arrived(subscriber) == ["meanwhile"]


def test_a_cancelled_delivery_is_unreadable_and_is_not_sent(current, previous, subscriber):
    with current() as dev:
        add_endpoint(dev, subscriber, status="paused")
        publish(dev, "wrong")
        wait_for(dev, "wrong", held=True)
        finish(dev, dev.call("POST", "/v1/cancellations", {"since": LONG_AGO}))
        dev.call("PATCH", f"{ACME}/endpoints/main", {"status": "active"})

    with previous() as dev:
        publish(dev, "later")
        subscriber.wait("/main")
        assert [status_of(dev, path) for path in (f"{ACME}/deliveries", "/v1/jobs", "/v1/audit")] == [500] * 3
        eventually(lambda: len(dev.call("GET", f"{ACME}/events")["data"]) == 2, "the withdrawn event in the feed")

    with current() as dev:
        assert deliveries(dev)["wrong"]["status"] == "cancelled"
        assert [event["id"] for event in dev.call("GET", f"{ACME}/events")["data"]] == ["later"]
    assert arrived(subscriber) == ["later"]


def test_a_scheduled_event_waits_for_the_next_upgrade(current, previous, subscriber):
    due = datetime.now(UTC) + timedelta(seconds=8)
    with current() as dev:
        add_endpoint(dev, subscriber)
        publish(dev, "scheduled", deliver_at=due.isoformat())
        eventually(lambda: dev.call("GET", "/v1/scheduled-events")["data"], "the scheduled event")

    with previous() as dev:
        eventually(lambda: datetime.now(UTC) > due, "its time")
    with previous() as dev:  # A start takes over all work that is due.
        publish(dev, "later")
        wait_for(dev, "later", status="delivered")
        assert arrived(subscriber) == ["later"]

    with current() as dev:
        wait_for(dev, "scheduled", status="delivered")


def test_what_was_revoked_stays_revoked(current, previous, subscriber):
    with current() as dev:
        add_endpoint(dev, subscriber)
        key = dev.call("POST", "/v1/keys", {"name": "leaked", "role": "admin"})
        token = dev.call("POST", f"{ACME}/tokens", {})
        dev.call("DELETE", f"/v1/keys/{key['id']}")
        dev.call("DELETE", f"{ACME}/tokens/{token['id']}")

    with previous() as dev:
        assert [listed["id"] for listed in dev.call("GET", "/v1/keys")["data"]] == [key["id"]]
        publish(dev, "later")
        wait_for(dev, "later", status="delivered")
        for credential in (key["key"], token["token"]):
            dev.addresses["api_key"] = credential
            assert status_of(dev, f"{ACME}/events") == 401
