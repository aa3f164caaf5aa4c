"""Made-up traffic for the pages to show."""

import hmac
import json
import math
import random
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime

from local import Dev, DynamoDb, Subscriber, eventually

TENANT = "/v1/tenants/northwind"
SECRET = "a made-up secret"
TYPES = {
    "order.paid": "The customer's payment has cleared.",
    "order.shipped": "The parcel has left the warehouse.",
    "order.refunded": "All or part of an order was paid back.",
    "invoice.created": "A new invoice is ready.",
}


def describe_types(dev: Dev) -> None:
    dev.call("PUT", TENANT, {"name": "Northwind"})
    for name, description in TYPES.items():
        example = {"order_no": "A-1042", "total_cents": 4200, "currency": "EUR"}
        dev.call("PUT", f"/v1/event-types/{name}/1", {"description": description, "example": example})


def send_traffic(dev: Dev, subscriber: Subscriber) -> None:
    """Most of it is delivered, one event is refused, and one is being retried."""
    replies = {b"A-1044": (404, b'{"error": "no such order"}'), b"A-1049": (503, b"upstream is restarting")}
    subscriber.answer = lambda sent: next((r for no, r in replies.items() if no in sent.body), (200, b'{"ok": true}'))
    dev.call("POST", f"{TENANT}/endpoints", {"url": f"{subscriber.url}/hooks/orders", "description": "Order service"})
    for number, name in enumerate([*TYPES] * 3, 1040):
        data = {"order_no": f"A-{number}", "total_cents": number * 4, "customer": {"email": "buyer@example.com"}}
        event = {"id": f"evt_order_{number}", "type": name, "data": data}
        dev.call("POST", f"{TENANT}/events", event | {"subject": f"A-{number}"})
        subscriber.wait("/hooks/orders", number - 1039)
    eventually(lambda: len(dev.call("GET", f"{TENANT}/deliveries?status=delivered")["data"]) == 10, "the deliveries")


def post_as_github(url: str, delivery: str, event: str, secret: str = SECRET) -> int:
    body = json.dumps({"action": "opened", "number": delivery, "sender": {"email": "author@example.com"}}).encode()
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery, "X-Hub-Signature-256": signature}
    try:
        request = urllib.request.Request(url, body, headers | {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            return int(reply.status)
    except urllib.error.HTTPError as refusal:
        return refusal.code


def put_rows(dev: Dev, *rows: dict[str, str | int]) -> None:
    dynamodb = DynamoDb(dev.addresses["dynamodb_url"])
    for row in rows:
        fields = {"tenant": "northwind", "type": "order.paid", "data": "{}"} | row
        item = {name: {"S" if isinstance(value, str) else "N": str(value)} for name, value in fields.items()}
        dynamodb.must("PutItem", TableName=dev.addresses["outbox_table"], Item=item)


def count(dev: Dev, status: str) -> int:
    return len(dev.call("GET", f"{TENANT}/deliveries?status={status}&limit=100")["data"])


def taken(subscriber: Subscriber, path: str = "/hooks") -> list[str]:
    """The ids of the events that it accepted, once for each time."""
    return sorted(request.headers["webhook-id"] for request in subscriber.at(path) if request.status == 200)


def portal_link(dev: Dev, **options: str) -> str:
    return str(dev.call("POST", f"{TENANT}/portal-link", options)["url"])


def console_link(dev: Dev) -> str:
    return str(dev.call("POST", "/v1/console-link", {})["url"])


def invent_a_day(dev: Dev) -> None:
    """Writes hourly counts, since a test cannot wait a day for a full chart."""
    dice, dynamodb = random.Random(1), DynamoDb(dev.addresses["dynamodb_url"])
    keys = [item["pk"]["S"] for item in dynamodb.must("Scan", TableName="ulak")["Items"]]
    gates = [key.replace("gate#", "counts#") for key in keys if key.startswith("gate#")]
    for partition in [*gates, "counts#in#0", "counts#out#0"]:
        for ago in range(1, 24):
            hour = datetime.fromtimestamp((time.time() // 3600 - ago) * 3600, UTC)
            good = int(22 + 12 * math.sin(ago / 3.5) + dice.randrange(7))
            bad = {9: 7, 10: 3}.get(ago, dice.randrange(6) // 5)
            counts = {
                "v": 1,
                "succeeded": good,
                "failed": bad,
                "millis": (good + bad) * (dice.randrange(70, 95) + 20 * bad),
            }
            texts = {"pk": partition, "sk": hour.strftime("%Y-%m-%dT%H:%M:%S.000Z"), "rev": "made-up"}
            item = {name: {"N": str(n)} for name, n in counts.items()} | {name: {"S": s} for name, s in texts.items()}
            dynamodb.must("PutItem", TableName="ulak", Item=item)


def have_a_bad_day(dev: Dev, subscriber: Subscriber) -> None:
    """Gives every kind of page something to show."""
    describe_types(dev)
    send_traffic(dev, subscriber)
    routes = [{"event_types": ["push"], "tenant": "elsewhere", "continue": True}, {}]
    source = {"name": "code", "provider": "github", "secret": SECRET, "routes": routes}
    url = dev.call("POST", "/v1/sources", source)["url"]
    assert [post_as_github(url, f"delivery-{event}", event) for event in ("issues", "push")] == [200, 200]
    assert post_as_github(url, "forged", "push", secret="a guess") == 401
    put_rows(dev, {"id": "evt_malformed", "data": "{"})
    dev.call("POST", f"{TENANT}/tokens", {})
    dev.call("POST", "/v1/keys", {"name": "checkout", "role": "publisher"})
    job = dev.call("POST", f"{TENANT}/recover", {"since": "2020-01-01T00:00:00Z"})["id"]
    eventually(lambda: dev.call("GET", f"/v1/jobs/{job}")["status"] == "done", "the recovery")
    invent_a_day(dev)
