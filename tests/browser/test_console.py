"""The console, as the team uses it."""

import scene
from local import eventually
from scene import TENANT


def find(person, text):
    person.type("Find by id or subject", text)
    person.enter()


def test_an_operator_adds_a_source_mends_its_secret_and_loses_nothing(dev, person):
    person.page.goto(dev.addresses["api_url"] + "/console")
    person.type("API key", "not the key")
    person.enter()
    person.sees("The API key is wrong")
    person.looks("console-sign-in")
    person.type("API key", dev.addresses["api_key"])
    person.enter()
    person.sees("Nothing needs attention")

    person.choose("Sources")
    person.choose("Add source")
    person.type("Name", "code")
    person.page.get_by_label("Provider", exact=True).select_option("github")
    person.type("s secret", "mistyped")
    person.type("Where the subject is", "/number")
    person.enter()
    url, ids = person.page.locator("#address").inner_text(), [f"delivery-{number:02}" for number in range(50)]
    assert {scene.post_as_github(url, id, "push" if id < "delivery-03" else "issues") for id in ids} == {401}

    person.choose("Overview")
    person.misses("Nothing needs attention")
    person.choose("code has refused at least 50 requests")
    person.choose("Secret")
    person.type("s secret", scene.SECRET)
    person.enter()
    person.choose("Recheck")
    person.sees("Done", "50")
    eventually(lambda: dev.handed_on() == ids, "every refused event, once")

    person.choose("Sources")
    person.choose(url)
    person.type("Type", "push")
    person.enter()
    person.choose("Replay these")
    person.sees("3 events will be handed on")
    person.page.get_by_role("button", name="Replay").dblclick()
    person.sees("Done")
    eventually(lambda: dev.handed_on() == sorted(ids + ids[:3]), "the three that were searched for")

    find(person, "delivery-02")
    person.choose("Received from code")
    person.sees("push", "Replay 1: Handed to the app", "x-github-delivery")
    person.misses("author@example.com")
    person.choose("Reveal")
    person.sees("author@example.com")

    find(person, "delivery-02")
    person.choose("Erase this subject")
    person.choose("Erase this subject")
    person.sees("Erasure of a subject", "Done")
    find(person, "delivery-02")
    person.sees("The body and headers were erased")

    person.choose("code")
    person.choose("Routes")
    person.type("Target", "https://sqs.local.invalid/000000000000/audit")
    person.choose("Save changes")
    assert scene.post_as_github(url, "routed", "push") == 200
    routed = dev.folder / "queues/audit.jsonl"
    eventually(lambda: routed.exists() and "routed" in routed.read_text(), "the new route")


def test_the_subject_that_is_erased_is_the_one_on_screen(dev, person):
    for number, subject in enumerate(["c10", "c11", "c11", "c12"]):
        event = {"id": f"evt_{number}", "type": "order.paid", "subject": subject, "data": {}}
        dev.call("POST", f"{TENANT}/events", event)
    scene.put_rows(dev, {"id": "evt_malformed", "subject": "c11", "sequence": 1, "data": "{"})
    dev.call("POST", "/v1/sources", {"name": "unsearchable", "provider": "token"})

    def found(subject):
        reply = dev.call("GET", f"/v1/subjects?subject={subject}")
        return len(reply["data"]) + len(reply["set_aside"])

    eventually(lambda: [found(subject) for subject in ("c10", "c11", "c12")] == [1, 3, 1], "the events")
    person.page.goto(scene.console_link(dev))
    person.choose("Erasure")
    box = person.page.get_by_role("textbox", name="Subject", exact=True)
    for subject in ("c10", "c12"):
        box.fill(subject)
        person.choose("Show its events")
    person.page.go_back()
    person.sees("About “c10”")
    shown = box.input_value()
    person.choose("Erase this subject")
    person.sees(f"Erase “{shown}”?")
    person.choose("Cancel")

    box.fill("c11")
    person.choose("Erase this subject")
    person.sees("Erase “c11”?", "2 events and 1 row set aside", "not searched", "unsearchable")
    person.looks("console-erasure-confirmation")
    person.choose("Erase this subject")
    person.sees("Done")
    assert [found(subject) for subject in ("c10", "c11", "c12")] == [1, 0, 1]


def test_an_operator_sees_an_outage_finds_its_tenant_and_recovers(dev, person, subscriber):
    subscriber.answer = lambda sent: (404 if b"evt_lost" in sent.body else 503, b"")
    dev.call("PUT", TENANT, {"name": "Northwind Traders"})
    settings = {"url": f"{subscriber.url}/hooks", "breaker": False, "retry": {"waits": [43200]}}
    dev.call("POST", f"{TENANT}/endpoints", settings)
    ids = [*(f"evt_{number:02}" for number in range(30)), "evt_lost"]
    scene.put_rows(dev, *({"id": id} for id in ids), {"id": "evt_malformed", "data": "{"})
    for number in range(300):
        dev.call("PUT", f"/v1/tenants/customer-{number}", {})
    subscriber.wait("/hooks", 31)

    person.page.goto(scene.console_link(dev))
    person.sees("30 deliveries are failing", "1 delivery has failed", "0% succeeded")
    person.choose("1 outbox row was set aside")
    person.choose("evt_malformed")
    person.page.get_by_text("Discard this row").click()
    person.choose("Discard it for good")
    person.sees("No rows are set aside")

    person.choose("Tenants")
    person.type("Part of a name", "traders")
    person.enter()
    assert len(person.rows()) == 1
    find(person, "evt_lost")
    person.sees("Taken from the outbox", "404 Not Found")
    find(person, "evt_unknown")
    person.sees("Nothing has this id or subject")

    subscriber.answer = lambda _: (200, b"")
    person.choose("Overview")
    person.choose("30 deliveries are failing")
    person.choose("Recover deliveries")
    person.sees("31 deliveries will be sent")
    person.choose("Send them")
    person.sees("Done", "31")
    eventually(lambda: scene.count(dev, "delivered") == 31, "the recovery")
    assert scene.taken(subscriber) == ids
    person.choose("Overview")
    person.sees("Nothing needs attention")

    person.choose("Keys")
    person.type("Name", "support")
    person.enter()
    person.sees("Copy it now")
    person.choose("Delete")
    person.sees("Delete the key “support”?")
    assert len(dev.call("GET", "/v1/keys")["data"]) == 1
    person.choose("Delete key")
    assert dev.call("GET", "/v1/keys")["data"] == []
    find(person, "northwind")
    person.choose("Open their portal")
    assert person.page.url.endswith("/portal/northwind")
