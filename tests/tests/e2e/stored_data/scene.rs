//! Uses a stack until it holds every kind of item, job and message, some of them unfinished.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use ulak_ops::RotationStep::{CreateSecret, FinishSecret};
use ulak_tests::{Answer, HOUR, MINUTE, SECOND, World};

use super::{Fixture, control};

pub const SHOP: &str = "/v1/tenants/shop";
pub const OPTIONS: &str = "/v1/tenants/options";
pub const SHAPED: &str = "https://shaped.example/";
pub const HEALTHY: &str = "https://healthy.example/";
pub const NEXT_SECRET: &str = "whsec_dGhlIHNlY3JldCBhZnRlciB0aGF0IG9uZQ==";
pub const PAID: &str = r#"{"type":"invoice.paid", "order":"A","seq":2,"card":"4242","amount":1.10}"#;

const HANGING: &str = "https://hanging.example/";

pub async fn play() -> Fixture {
    let world = World::new().await;
    control::play(&world).await;
    send(&world).await;
    let billing = receive(&world).await;
    for step in [CreateSecret, FinishSecret] {
        ulak_ops::Rotator::new(&world.context)
            .rotate(&world.context.config.key_ring, &"2".repeat(32), step)
            .await
            .unwrap();
    }
    use_the_options(&world).await;
    run_every_job(&world).await;
    world.advance(2 * HOUR).await;
    world.remove_expired_items();
    let identity = json!({"name": "identity", "provider": "gti", "secret": "a secret"});
    let identity = ask(&world, "POST", "/v1/sources", identity).await;
    let signed_at = world.now().secs();
    post_as_gti(&world, &text(&identity["url"]), "approved", signed_at).await;
    leave_work_unfinished(&world, &billing).await;

    let feed_token = text(&world.post(&format!("{SHOP}/tokens"), json!({})).await.expect(201)["token"]);
    let feed_cursor = text(&world.get(&format!("{SHOP}/events?limit=1")).await.expect(200)["next_cursor"]);
    let own =
        world.usage().enqueued.into_iter().filter(|message| world.queues().consumer(&message.queue_url).is_some());
    let messages = own.map(|message| (message.queue_url, message.body)).collect();
    Fixture { replies: crawl(&world).await, snapshot: world.snapshot(), messages, feed_token, feed_cursor, signed_at }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub async fn ask(world: &World, method: &str, path: &str, body: Value) -> Value {
    let response = world.call(method, path, if body.is_null() { String::new() } else { body.to_string() }).await;
    assert_eq!(response.status / 100, 2, "{method} {path}: {}", response.text());
    response.json
}

pub async fn publish(world: &World, id: &str) {
    let event = json!({"id": id, "type": "order.paid", "subject": "A", "data": {"total": 19}});
    ask(world, "POST", &format!("{SHOP}/events"), event).await;
}

async fn send(world: &World) {
    let tenant =
        json!({"name": "A shop", "email": "owner@shop.example", "signing": "prefixed", "header_prefix": "X-Shop"});
    ask(world, "PUT", SHOP, tenant).await;
    let event_type =
        json!({"description": "An order was paid.", "schema": {"type": "object"}, "example": {"total": 1}});
    ask(world, "PUT", "/v1/event-types/order.paid/1", event_type).await;
    let headers = json!({"X-Shop-Key": "a custom header"});
    let secret = World::SOURCE_SECRET;
    let healthy =
        json!({"url": HEALTHY, "signing": "standard", "secret": secret, "headers": headers, "broadcasts": true});
    let healthy = format!("{SHOP}/endpoints/{}", text(&world.endpoint("shop", healthy).await["id"]));
    let rotation = json!({"secret": NEXT_SECRET, "overlap_seconds": 200_000});
    ask(world, "POST", &format!("{healthy}/secret/rotate"), rotation).await;
    ask(world, "POST", &format!("{healthy}/test"), json!({})).await;
    world.subscribers.script("https://refusing.example", [Answer::status(404).body("no such page")]);
    world.subscribers.script("https://down.example", [503]);
    let once = json!(["order.paid"]);
    world.endpoint("shop", json!({"url": "https://refusing.example/", "event_types": once, "body": "data"})).await;

    publish(world, "first").await;
    let row = |tenant, id, data| json!({"tenant": tenant, "id": id, "type": "shop.news", "data": data});
    let mut retried = row("shop", "retried", "{}");
    retried["webhook_url"] = "https://down.example/".into();
    for row in [retried, row("*", "broadcast", "[1.10]"), row("shop", "erased", "{}"), row("shop", "malformed", "{")] {
        world.put_row(row).await;
    }
    world.advance(MINUTE).await;
    ask(world, "DELETE", &format!("{SHOP}/events/erased/data"), Value::Null).await;
}

/// Posts the same signed bytes every time, under any id.
pub async fn post_as_gti(world: &World, url: &str, id: &str, signed_at: i64) {
    let body = r#"{"event":"session.approved"}"#;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"a secret").unwrap().chain_update(format!("{signed_at}.{body}"));
    let signature = format!("t={signed_at},v1={}", hex::encode(mac.finalize().into_bytes()));
    world.ingest(url, &[("x-gti-signature", &*signature), ("x-gti-delivery", id)], body).await.expect(200);
}

/// Gives the URL of the source `billing`.
async fn receive(world: &World) -> String {
    let billing = world.source("billing").await;
    let settings = json!({
        "order": {"subject": "/order", "sequence": "/seq"},
        "mask": ["/card"],
        "routes": [{"event_types": ["invoice.*"]}],
        "allowed_ips": ["203.0.113.0/24"],
        "rate_limit": 100,
    });
    ask(world, "PATCH", "/v1/sources/billing", settings).await;
    // Random text does not compress, so this much of it rests in the bucket.
    let noise = [(); 220].map(|()| world.context.env.unguessable()).concat();
    let large = json!({"type": "invoice.sent", "text": noise}).to_string();
    for (id, body) in [("paid", PAID), ("large", &large), ("unrouted", "not JSON")] {
        world.provide(&billing, id, body).await.expect(200);
    }
    world.ingest(&billing, &[("x-unsigned", "1")], "{}").await.expect(401);
    let rotation = json!({"secret": NEXT_SECRET, "overlap_seconds": 200_000});
    ask(world, "POST", "/v1/sources/billing/secret/rotate", rotation).await;

    let scheme = json!({"signatures": [{"from": "{header:Acme-Signature}", "signed": "{body}"}], "id": ["{json:/id}"]});
    ask(world, "POST", "/v1/sources", json!({"name": "own", "scheme": scheme})).await;

    let page = json!({"data": [{"id": "missed", "type": "a.b", "data": {}}], "next_cursor": "c", "has_more": false});
    world.subscribers.script("https://partner.example", [Answer::status(200).body(page.to_string())]);
    let reconcile = json!({"url": "https://partner.example/v1/tenants/us/events", "credential": "a token"});
    ask(world, "POST", "/v1/sources", json!({"name": "partner", "provider": "ulak", "reconcile": reconcile})).await;
    ulak_receive::Reconciler::new(&world.context).reconcile(&*world.subscribers, MINUTE).await.unwrap();
    world.settle().await;
    billing
}

pub async fn publish_about(world: &World, subject: &str) {
    let event = json!({"type": "order.paid", "subject": subject, "channels": ["eu"], "data": {"total": 19}});
    ask(world, "POST", &format!("{OPTIONS}/events"), event).await;
}

/// What a plain endpoint or source does not store.
async fn use_the_options(world: &World) {
    ask(world, "POST", "/v1/keys", json!({"name": "support", "role": "viewer", "tenants": ["options"]})).await;
    let shaped = json!({
        "url": SHAPED,
        "uid": "main",
        "metadata": {"team": "billing"},
        "channels": ["eu"],
        "filter": {"data": {"total": [{"numeric": [">", 1]}]}},
        "transform": "function handler(webhook) { webhook.payload = {short: true}; return webhook }",
        "auth": {"type": "basic", "username": "shop", "password": "a password"},
        "signing": "svix",
        "key_type": "ed25519",
        "timeout_seconds": 20,
    });
    world.endpoint("options", shaped).await;
    world
        .endpoint("options", json!({"url": "https://handler.example/", "body": "original", "retry": "standard"}))
        .await;
    for subject in ["kept", "forgotten"] {
        publish_about(world, subject).await;
    }
    let routed = world.source("routed").await;
    let routes = json!([{"tenant": "options", "continue": true}, {"filter": {"type": ["invoice.paid"]}}]);
    let settings = json!({"routes": routes, "subject": "/order", "keep_query": ["shop"], "keep_refused": 5});
    ask(world, "PATCH", "/v1/sources/routed", settings).await;
    world.provide(&routed, "routed", PAID).await.expect(200);

    ask(world, "POST", "/api/v1/app", json!({"name": "A client of Svix's API", "uid": "svix.app"})).await;
    world.advance(MINUTE).await;
    ask(world, "POST", "/v1/erasures", json!({"subject": "forgotten"})).await;
}

async fn run_every_job(world: &World) {
    world.publish("*", "withdrawn").await;
    let since = json!({"since": world.now() - HOUR});
    ask(world, "POST", "/v1/recover", since.clone()).await;
    ask(world, "POST", "/v1/sources/partner/replay", since).await;
    for paused in [true, false] {
        ask(world, "PUT", "/v1/sending", json!({"paused": paused})).await;
    }
    ask(world, "DELETE", "/v1/tenants/*/events/withdrawn/data", Value::Null).await;
    let endpoint = text(&world.endpoint("gone", json!({"url": HEALTHY})).await["id"]);
    world.source("gone").await;
    for path in [&format!("/v1/tenants/gone/endpoints/{endpoint}"), "/v1/tenants/gone", "/v1/sources/gone"] {
        ask(world, "DELETE", path, Value::Null).await;
    }
}

/// A delivery in flight with another parked behind it, a hand-off under a lease, and a row in the outbox.
async fn leave_work_unfinished(world: &World, billing: &str) {
    world.subscribers.script(HANGING, [Answer::hang()]);
    let retry = json!({"waits": [60, 600], "retry_4xx": true});
    let hanging =
        json!({"url": HANGING, "event_types": ["stock.*"], "max_concurrency": 1, "rate_limit": 5, "retry": retry});
    world.endpoint("shop", hanging).await;
    let row = |id| json!({"tenant": "shop", "id": id, "type": "stock.low", "data": "{}"});
    world.put_row(row("in-flight")).await;
    world.put_row(row("parked")).await;
    world.advance(5 * SECOND).await;

    world.provide(billing, "unfinished", r#"{"type":"invoice.paid"}"#).await.expect(200);
    world.fail("PutItem");
    world.advance(SECOND / 10).await;
    world.mend();
    world.put_row(row("left-in-the-outbox")).await;
    ulak_ops::Sweeper::new(&world.context).take_over().await.unwrap();
}

/// A reply as JSON. A raw body goes by its hash.
pub async fn read(world: &World, path: &str) -> Value {
    let response = world.get(path).await;
    assert_eq!(response.status, 200, "GET {path}: {}", response.text());
    if path.ends_with("/body") {
        hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&response.body)).into()
    } else {
        response.json
    }
}

async fn crawl(world: &World) -> BTreeMap<String, Value> {
    let mut paths: Vec<_> = ["/v1/tenants", "/v1/sending", "/v1/event-types", "/v1/keys"].map(String::from).into();
    paths.extend(["/api/v1/app/svix.app", "/v1/subjects?subject=kept"].map(String::from));
    paths.extend(["/events", "/endpoints/main"].map(|end| format!("{OPTIONS}{end}")));
    paths.extend(["", "/secret", "/events", "/tokens"].map(|end| format!("{SHOP}{end}")));
    paths.extend(control::paths());
    let mut lists = vec![
        (format!("{}/endpoints", control::TENANT), &["/secret"][..]),
        (format!("{}/deliveries", control::TENANT), &["/attempts"]),
        (format!("{SHOP}/endpoints"), &["/secret"]),
        (format!("{SHOP}/deliveries"), &["/attempts"]),
        (format!("{OPTIONS}/endpoints"), &["/secret"]),
        (format!("{OPTIONS}/deliveries"), &["/attempts"]),
        ("/v1/set-aside".into(), &[""]),
    ];
    for source in world.list("/v1/sources").await {
        let path = format!("/v1/sources/{}", text(&source["name"]));
        lists.push((format!("{path}/events"), &["/body"]));
        paths.extend([format!("{path}/rejections"), path]);
    }
    for (list, ends) in lists {
        for entry in world.list(&list).await {
            paths.extend(ends.iter().map(|end| format!("{list}/{}{end}", text(&entry["id"]))));
        }
        paths.push(list);
    }
    let jobs = world.items().into_iter().filter(|item| item["sk"]["S"] == "job");
    paths.extend(jobs.map(|job| format!("/v1/jobs/{}", text(&job["pk"]["S"]))));

    let mut replies = BTreeMap::new();
    for path in paths {
        replies.insert(path.clone(), read(world, &path).await);
    }
    replies
}
