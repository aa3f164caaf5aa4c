"""From each release's template to this one with that release's work in flight, and back.

A build of each release would not fit in CI. So the earlier template is deployed with today's binaries and with its
consumers switched off, and its tables and queues are filled with what the release itself wrote.
"""

import contextlib
import json

import pytest
import stored
from deployed import Stack, github_headers
from local import eventually
from samtranslator.yaml_helper import yaml_parse
from templates import RELEASED, STATEFUL

CONSUMERS = ["Processor", "Dispatcher", "Deliverer", "Worker"]
# Between them: a request that was open, a place in a backlog, a wait for a retry and a row in the outbox.
UNDELIVERED = {
    ("/hanging/", "in-flight"),
    ("/hanging/", "parked"),
    ("/down/", "retried"),
    ("/hanging/", "left-in-the-outbox"),
    ("/healthy/", "left-in-the-outbox"),
}


def with_binaries_of(built, version):
    template, functions = yaml_parse(RELEASED[version].read_text()), yaml_parse(built.read_text())["Resources"]
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Serverless::Function":
            properties = resource["Properties"]
            properties["CodeUri"] = functions[name]["Properties"]["CodeUri"]
            variables = properties.setdefault("Environment", {}).setdefault("Variables", {})
            variables["ULAK_FUNCTION"] = name.removesuffix("Function").lower()
    path = built.with_name(f"{version}.json")
    path.write_text(json.dumps(template))
    return path, [name for name, resource in template["Resources"].items() if resource["Type"] in STATEFUL]


def statuses(stack, path):
    return {record["id"]: record["status"] for record in stack.api("GET", f"{path}?limit=100")["data"]}


@pytest.mark.parametrize("version", RELEASED)
def test_an_upgrade_finishes_the_work_in_flight_and_neither_it_nor_a_rollback_replaces_data(
    aws, built, subscriber, version
):
    released, declared = with_binaries_of(built, version)
    name = "from-" + version.replace(".", "-")
    aws.deploy(released, name, "AllowedRanges=127.0.0.1/32")
    old = Stack(aws, name)
    stateful = [name for name in declared if name in old.resources]  # Some exist only with an option.
    fixture = stored.read(version, subscriber.url)
    with contextlib.ExitStack() as held:
        for consumer in CONSUMERS:
            held.enter_context(old.not_polling(consumer))
        stored.load(old, fixture)
        aws.deploy(built, name)
        assert (len(old.outbox()), subscriber.requests) == (1, [])

    new = Stack(aws, name)
    assert len(stateful) == 14 and "TableThrottledAlarm" in new.resources
    assert ("TableThrottledAlarm" not in old.resources) == (version in ("0.1.0", "0.2.0"))
    assert [name for name in stateful if new.resources[name] != old.resources[name]] == []
    assert old.outputs.items() <= new.outputs.items() and new.key == old.key

    def is_finished():
        new.invoke("Sweeper")
        unfinished = "pending" in statuses(new, "/v1/tenants/shop/deliveries").values()
        return not unfinished and not new.outbox() and len(subscriber.requests) >= len(UNDELIVERED)

    eventually(is_finished, "the deliveries in flight", seconds=90, pause=2)
    arrived = [(request.path, json.loads(request.body)["id"]) for request in subscriber.requests]
    assert sorted(arrived) == sorted(UNDELIVERED)
    assert [message["event_id"] for message in new.app_queue.wait("billing")] == ["unfinished"]
    for key, content in fixture["blobs"].items():
        event_id = key.split("/")[2]
        body = new.call("GET", f"/v1/sources/billing/events/{event_id}/body").body
        assert body == stored.with_bytes({"B": content})["B"]

    url = new.api("POST", "/v1/sources", {"name": "later", "provider": "github", "secret": "s"})["url"]
    assert new.request("POST", url, b"{}", github_headers("s", b"{}", "after")).status == 200
    assert [message["event_id"] for message in new.app_queue.wait("later")] == ["after"]
    assert new.denials() == []

    aws.deploy(released, name)

    back = Stack(aws, name)
    assert [name for name in stateful if back.resources[name] != old.resources[name]] == []
    assert back.outputs == old.outputs and back.key == old.key
    aws.delete(name)
