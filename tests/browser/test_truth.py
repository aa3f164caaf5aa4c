"""Each number and colour on a page, held against what the subscriber's server and the app's queue really got."""

import pytest
import scene
from local import eventually
from playwright.sync_api import expect
from scene import TENANT

FAR_RETRY = {"waits": [43200]}


def publish(dev, *ids, kind="order.paid", **fields):
    for id in ids:
        dev.call("POST", f"{TENANT}/events", {"id": id, "type": kind, "data": {"total_cents": 50}} | fields)


def test_a_recovery_is_green_only_for_what_arrived(dev, person, subscriber):
    subscriber.answer = lambda _: (404, b"")
    dev.call("POST", f"{TENANT}/endpoints", {"url": f"{subscriber.url}/hooks", "breaker": False})
    ids = [f"evt_{number}" for number in range(10)]
    publish(dev, *ids)
    eventually(lambda: scene.count(dev, "failed") == 10, "the failures")
    person.page.goto(scene.portal_link(dev))

    def recover():
        for name in ("Undeliverable", "Recover deliveries", "Send them"):
            person.choose(name)
        return person.page.url

    first = recover()
    expect(person.fact("Failed again")).to_contain_text("10")
    expect(person.page.locator(".title .badge")).to_have_text("Failed again")
    assert (person.tone(), scene.taken(subscriber)) == ("warning", [])
    subscriber.answer = lambda _: (200, b"")
    recover()
    person.sees("All of them have arrived")
    assert (person.tone(), scene.taken(subscriber)) == ("good", ids)

    person.page.goto(first)
    assert (person.fact("Delivered").inner_text(), person.tone()) == ("0", "warning")
    person.choose("Undeliverable")
    expect(person.page.get_by_label("Recent jobs").get_by_role("link")).to_have_count(2)


def put_in_front(dev, person, handler):
    person.page.goto(scene.console_link(dev))
    person.choose("Sources")
    person.choose("Put Ulak in front of a handler")
    person.type("Name", "code")
    person.page.get_by_label("Provider", exact=True).select_option("github")
    person.type("s secret", scene.SECRET)
    person.type("s URL", "my handler")
    person.enter()
    person.sees("Enter a whole address")
    assert dev.call("GET", "/v1/sources")["data"] == []
    person.type("s URL", f"{handler.url}/hooks")
    person.enter()
    return person.page.locator("#address").inner_text()


def test_an_event_for_a_failing_handler_is_failing_and_is_not_sent_twice(dev, person, subscriber):
    subscriber.answer = lambda _: (500, b"")
    url = put_in_front(dev, person, subscriber)
    (endpoint,) = dev.call("GET", "/v1/tenants/code-handler/endpoints")["data"]
    dev.call("PATCH", f"/v1/tenants/code-handler/endpoints/{endpoint['id']}", {"retry": FAR_RETRY})
    assert scene.post_as_github(url, "delivery-1", "push") == 200
    assert "x-hub-signature-256" in subscriber.wait("/hooks")[0].headers
    eventually(lambda: dev.call("GET", "/v1/status")["amiss"], "the failure")

    person.page.reload()
    person.choose("1 event from code has not reached")
    person.sees("Failing")
    person.misses("Replay these")
    person.choose("delivery-1")
    assert person.tone() == "warning"
    person.misses("Handed to the app")
    person.looks("console-received-failing")
    person.choose("s event")
    person.sees("500 Internal Server Error")
    person.choose("Received from code")

    subscriber.answer = lambda _: (200, b"")
    dev_path = person.page.url
    person.page.locator("button[name=now]").evaluate("button => button.removeAttribute('name')")
    person.choose("Send now")
    person.sees("so it was not replayed")
    person.choose("Send now")
    subscriber.wait("/hooks", 2)
    eventually(lambda: person.page.goto(dev_path) and person.tone() == "good", "the delivery")
    assert [request.status for request in subscriber.at("/hooks")] == [500, 200]
    assert len(dev.call("GET", "/v1/tenants/code-handler/deliveries")["data"]) == 1


@pytest.mark.parametrize(
    ("settings", "says"),
    [({}, "410 Gone"), ({"status": "disabled"}, "was not active"), ({"event_types": ["other"]}, "No endpoint took it")],
    ids=["gone", "disabled", "other-type"],
)
def test_an_event_that_its_handler_will_never_get_is_red(dev, person, subscriber, settings, says):
    subscriber.answer = lambda _: (410, b"")
    dev.call("POST", f"{TENANT}/endpoints", {"url": f"{subscriber.url}/hooks"} | settings)
    source = {"name": "code", "provider": "github", "secret": scene.SECRET, "routes": [{"tenant": "northwind"}]}
    assert scene.post_as_github(dev.call("POST", "/v1/sources", source)["url"], "delivery-1", "push") == 200
    person.page.goto(scene.console_link(dev))
    person.page.goto(dev.addresses["api_url"] + "/console/lookup?id=delivery-1")
    person.sees(says)
    assert (person.tone(), scene.taken(subscriber)) == ("bad", [])


def test_a_filter_is_tried_and_a_test_says_that_it_would_not_be_sent(dev, person, subscriber):
    scene.describe_types(dev)
    settings = {"url": f"{subscriber.url}/hooks", "filter": {"data": {"total_cents": [{"numeric": [">", 9000]}]}}}
    dev.call("POST", f"{TENANT}/endpoints", settings | {"event_types": ["order.paid", "order.shiped"]})
    publish(dev, "evt_dropped")
    person.page.goto(scene.portal_link(dev))
    person.choose(subscriber.url)
    person.sees("order.shiped matches no type")
    person.choose("Send test event")
    person.sees("Delivered", "As a real event, this would not be sent")

    person.choose("What it takes")
    person.choose("Try it")
    expect(person.page.get_by_role("row", name="evt_dropped")).to_contain_text("Would not be sent: the filter")
    person.type("Filter", '{"data": {"total_cents": [{"numeric": [">", 10]}]}}')
    person.choose("Try it")
    expect(person.page.get_by_role("row", name="evt_dropped")).to_contain_text("Would be sent")
    person.looks("portal-trial")
    person.choose("Save this filter")
    publish(dev, "evt_taken")
    subscriber.wait("/hooks", 2)
    assert [id for id in scene.taken(subscriber) if id in ("evt_dropped", "evt_taken")] == ["evt_taken"]


def test_a_message_and_a_token_are_shown_once(dev, person):
    person.page.goto(scene.console_link(dev))
    person.choose("Pause sending")
    person.sees("Sending is paused.")
    dev.call("PUT", "/v1/sending", {"paused": False})
    person.page.reload()
    person.misses("Sending is paused")

    person.page.goto(scene.portal_link(dev))
    person.choose("Feed")
    person.choose("Make a token")
    token = person.page.locator("#secret").inner_text()
    person.page.reload()
    person.sees("is not shown again")
    person.misses(token)
    assert len(dev.call("GET", f"{TENANT}/tokens")["data"]) == 1


def test_a_replay_that_no_route_takes_does_not_say_that_the_app_has_it(dev, person):
    url = dev.call("POST", "/v1/sources", {"name": "code", "provider": "github", "secret": scene.SECRET})["url"]
    scene.post_as_github(url, "delivery-1", "push")
    eventually(lambda: dev.handed_on(), "the hand-off")
    dev.call("PATCH", "/v1/sources/code", {"routes": [{"event_types": ["issues"]}]})
    person.page.goto(scene.console_link(dev))
    for name in ("Sources", url, "Replay these"):
        person.choose(name)
    person.page.get_by_role("button", name="Replay").click()
    expect(person.fact("Skipped")).to_contain_text("1")
    assert (person.fact("Handed on").inner_text(), dev.handed_on()) == ("0", ["delivery-1"])
    person.misses("have arrived")


def test_an_outage_is_counted_whole_from_its_start(dev, person, subscriber):
    subscriber.answer = lambda _: (503, b"")
    dev.call("POST", f"{TENANT}/endpoints", {"url": f"{subscriber.url}/hooks", "retry": FAR_RETRY})
    publish(dev, *(f"evt_first_{number}" for number in range(5)))
    eventually(lambda: any(it["code"] == "breaker_open" for it in dev.call("GET", "/v1/status")["findings"]), "it")
    publish(dev, *(f"evt_{number}" for number in range(49)))
    scene.put_rows(dev, *({"id": f"evt_bad_{number}", "data": "{"} for number in range(6)))
    eventually(lambda: scene.count(dev, "pending") == 54, "the backlog")
    person.page.goto(scene.portal_link(dev))

    def says_what_is_held():
        person.page.goto(dev.addresses["api_url"] + "/portal/northwind/recover")
        return f"{54 - len(subscriber.requests)} deliveries are held back" in person.page.inner_text("main")

    eventually(says_what_is_held, "the count of held deliveries")
    assert len(subscriber.requests) < 10
    person.page.goto(scene.console_link(dev))
    person.sees("6 outbox rows were set aside", "(54 waiting)")
