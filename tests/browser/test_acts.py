"""What a button does is what its page showed, and each job of a bad day can be done without the CLI."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import scene
from local import eventually
from person import Person
from playwright.sync_api import expect
from scene import TENANT


def publish(dev, id, kind="order.paid"):
    dev.call("POST", f"{TENANT}/events", {"id": id, "type": kind, "data": {}})


def add_endpoint(dev, subscriber, path="/hooks", **settings):
    endpoint = dev.call("POST", f"{TENANT}/endpoints", {"url": subscriber.url + path} | settings)
    return f"{TENANT}/endpoints/{endpoint['id']}"


def test_recover_takes_the_lists_selection_and_only_what_can_be_sent(dev, person, subscriber):
    subscriber.answer = lambda _: (404, b"")
    add_endpoint(dev, subscriber, breaker=False)
    deleted = add_endpoint(dev, subscriber, "/old", breaker=False)
    for id, kind in [("evt_paid", "order.paid"), ("evt_erased", "order.paid"), ("evt_invoice", "invoice.created")]:
        publish(dev, id, kind)
    eventually(lambda: scene.count(dev, "failed") == 6, "the failures")
    until = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    publish(dev, "evt_later")
    eventually(lambda: scene.count(dev, "failed") == 8, "the later failures")
    dev.call("DELETE", deleted)
    dev.call("DELETE", f"{TENANT}/events/evt_erased/data")
    subscriber.answer = lambda _: (200, b"")

    person.page.goto(scene.portal_link(dev))
    person.sees("3 deliveries have failed")
    person.page.goto(f"{dev.addresses['api_url']}/portal/northwind/undeliverable?type=order.*&hours=1&until={until}")
    assert len(person.rows()) == 1
    person.choose("Recover deliveries")
    person.sees("1 delivery will be sent", "order.*")
    person.looks("portal-recover-counted")
    person.page.get_by_label("From").fill("2020-01-01T00:00")
    expect(person.page.get_by_role("button", name="Send them")).to_be_disabled()
    person.page.get_by_label("From").fill("")
    person.choose("Send them")
    person.sees("All of them have arrived")
    assert (person.fact("Event types").inner_text(), scene.taken(subscriber)) == ("order.*", ["evt_paid"])

    for name in ("Undeliverable", "Recover deliveries", "Send them"):
        person.choose(name)
    person.sees("All of them have arrived")
    person.choose("Endpoints")
    person.misses("failed, and will not")


def test_a_button_on_a_stale_page_does_nothing(dev, person, subscriber):
    endpoint = add_endpoint(dev, subscriber, status="paused", headers={"x-key": "first"})
    person.page.goto(scene.portal_link(dev))
    person.choose(subscriber.url)
    page = person.page.url
    for status in ("active", "paused"):
        dev.call("PATCH", endpoint, {"status": status})
    person.choose("Resume")
    person.sees("out of date")
    assert dev.call("GET", endpoint)["status"] == "paused"

    person.page.goto(f"{page}/signing")
    person.choose("Rotate secret")
    dev.call("POST", f"{endpoint}/secret/rotate", {})
    person.choose("I have installed the new secret")
    person.sees("out of date")

    person.page.goto(f"{page}/settings")
    dev.call("PATCH", endpoint, {"headers": {"x-key": "second"}, "status": "active"})
    person.type("Custom headers", "x-key: third")
    person.choose("Save changes")
    person.sees("Someone changed this")
    publish(dev, "evt_1")
    (request,) = subscriber.wait("/hooks")
    assert request.headers["x-key"] == "second"
    assert len(request.headers["webhook-signature"].split(",")) > 1


def test_a_form_saves_all_that_was_typed_or_says_why_not(dev, person, subscriber):
    routes = [{"event_types": ["Issue Hook"]}]
    dev.call("POST", "/v1/sources", {"name": "code", "provider": "token", "routes": routes})
    person.page.goto(scene.console_link(dev))
    person.page.goto(dev.addresses["api_url"] + "/console/sources/code/routes")
    new = person.page.get_by_role("group", name="A new route")
    new.get_by_label("Target").fill("https://app.example/hooks")
    person.choose("Save changes")
    person.sees("Route 2, Target: Enter a queue")
    person.page.goto(person.page.url)
    person.choose("Save changes")
    person.sees("nothing was saved")
    new.get_by_label("Position").fill("2")
    person.choose("Save changes")
    saved = dev.call("GET", "/v1/sources/code")["routes"]
    assert [route["event_types"] for route in saved] == [["Issue Hook"], ["*"]]

    person.page.goto(scene.portal_link(dev))
    person.choose("Add endpoint")
    person.type("Endpoint URL", subscriber.url)
    person.page.get_by_text("Basic authentication or OAuth 2").click()
    person.type("Scope", "orders")
    person.enter()
    person.sees("Token address: OAuth 2 needs")
    assert dev.call("GET", f"{TENANT}/endpoints")["data"] == []


def test_an_operator_cancels_a_bad_release_and_sees_the_usage(dev, person, subscriber):
    endpoint = add_endpoint(dev, subscriber, status="paused")
    for id, kind in [("evt_bad_1", "order.paid"), ("evt_bad_2", "order.shipped"), ("evt_good", "invoice.created")]:
        publish(dev, id, kind)
    eventually(lambda: scene.count(dev, "pending") == 3, "the deliveries")
    person.page.goto(scene.console_link(dev))
    person.choose("Cancel events")
    person.page.get_by_label("Period").select_option(label="Last hour")
    person.type("Event types", "order.*")
    person.enter()
    person.sees("2 deliveries will be cancelled", "2 events will leave the feed")
    person.looks("console-cancel-counted")
    person.choose("Cancel them")
    expect(person.fact("Cancelled")).to_contain_text("2")

    dev.call("PATCH", endpoint, {"status": "active"})
    eventually(lambda: scene.count(dev, "delivered") == 1 and scene.count(dev, "pending") == 0, "the good event")
    assert scene.taken(subscriber) == ["evt_good"]
    person.choose("Usage")
    assert person.page.locator("figcaption strong").all_inner_texts() == ["3", "1", "0", "1"]


def test_a_subscriber_pauses_until_a_local_time_and_backfills_a_new_endpoint(browser, dev, subscriber):
    endpoint = add_endpoint(dev, subscriber)
    zone = "Europe/Istanbul"
    end = (datetime.now(ZoneInfo(zone)) + timedelta(hours=1)).replace(second=0, microsecond=0)
    with browser.new_context(timezone_id=zone) as context:
        person = Person(context.new_page())
        person.page.goto(scene.portal_link(dev))
        person.choose(subscriber.url)
        person.choose("Settings")
        person.page.get_by_label(zone).fill(end.strftime("%Y-%m-%dT%H:%M"))
        person.choose("Pause endpoint")
        assert datetime.fromisoformat(dev.call("GET", endpoint)["paused_until"]) == end
        publish(dev, "evt_1")
        eventually(lambda: person.page.reload() and "1 delivery is held" in person.page.content(), "the hold")
        assert subscriber.requests == []
        person.choose("Resume")
        subscriber.wait("/hooks")

        person.choose("Endpoints")
        person.choose("Add endpoint")
        person.type("Endpoint URL", f"{subscriber.url}/new")
        person.enter()
        for name in ("Send earlier events", "Count", "Send them"):
            person.choose(name)
        person.sees("All of them have arrived", f"{subscriber.url}/new")
    assert (scene.taken(subscriber), scene.taken(subscriber, "/new")) == (["evt_1"], ["evt_1"])
    assert person.complaints == []


def test_the_console_adds_a_tenant_changes_a_provider_deletes_a_source_and_tells_of_it(dev, person):
    url = dev.call("POST", "/v1/sources", {"name": "code", "provider": "stripe", "secret": "whsec_mistaken"})["url"]
    assert scene.post_as_github(url, "delivery-1", "push") == 401
    person.page.goto(scene.console_link(dev))
    for _ in range(2):
        person.choose("Tenants")
        person.choose("Add tenant")
        person.type("Name", "northwind")
        person.enter()
    person.sees("That name is taken")

    person.choose("Overview")
    person.choose("code has refused")
    refusals = person.page.url
    person.choose("Recheck")
    person.sees("1 kept request has not passed")
    person.page.goto(refusals.replace("refusals", "settings"))
    person.page.get_by_label("Provider", exact=True).select_option("github")
    person.type("New secret", scene.SECRET)
    person.enter()
    person.choose("Refusals")
    person.page.get_by_role("button", name="Recheck").click()
    eventually(lambda: dev.handed_on() == ["delivery-1"], "the recheck")
    eventually(lambda: not dev.call("GET", "/v1/status")["amiss"], "the source to be green")

    person.page.goto(refusals.replace("refusals", "settings"))
    person.choose("Delete source")
    person.choose("Delete source")
    assert scene.post_as_github(url, "delivery-2", "push") == 404

    for name in ("Overview", "Pause sending", "Resume sending", "Activity"):
        person.choose(name)
    person.sees("paused=true", "paused=false")
    person.type("Action", "tenant.*")
    person.enter()
    assert person.page.locator("tbody .badge").all_inner_texts() == ["Refused", "Done"]


def test_a_replay_by_subject_waits_until_earlier_events_are_listed(dev, person):
    url = dev.call("POST", "/v1/sources", {"name": "code", "provider": "github", "secret": scene.SECRET})["url"]
    assert scene.post_as_github(url, "delivery-1", "push") == 200
    eventually(lambda: dev.handed_on(), "the hand-off")
    person.page.goto(scene.console_link(dev))
    dev.call("PATCH", "/v1/sources/code", {"subject": "/action"})
    person.page.goto(dev.addresses["api_url"] + "/console/sources/code/replay?q=opened")
    person.sees("a replay would miss some")
    assert (dev.handed_on(), dev.call("GET", "/v1/jobs")["data"]) == (["delivery-1"], [])
