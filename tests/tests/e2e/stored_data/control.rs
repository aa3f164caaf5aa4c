//! The records that release 0.3.0 added: ordered and paused deliveries, variants, tags, a scheduled event, a
//! cancellation, a backfill, revoked secrets and keys, a closed source and a day's usage.

use serde_json::{Value, json};
use ulak_tests::{DAY, HOUR, MINUTE, World};

use super::scene::{NEXT_SECRET, ask};

pub const TENANT: &str = "/v1/tenants/control";
const ORDERED: &str = "https://ordered.example/";
const PLAIN: &str = "https://plain.example/";

/// Ends on the next day, so that the first day's usage is final.
pub async fn play(world: &World) {
    let start = world.now();
    // The first sweep starts the counting of usage.
    world.sweep().await;
    ask(world, "PUT", "/v1/event-types/risk.scored/1", json!({"hidden": true, "deprecated": true})).await;
    let ordered = json!({
        "url": ORDERED, "uid": "ordered", "ordered": true, "status": "paused", "event_types": ["invoice.*", "invoice.paid@2"],
        "variables": {"KEY": "a variable"}, "alert_after_seconds": 3600,
        "transform": "function handler(webhook) { webhook.headers.key = webhook.env.KEY; return webhook }",
    });
    world.endpoint("control", ordered).await;
    let plain = json!({"url": PLAIN, "uid": "plain", "event_types": ["trial.*"], "secret": World::SOURCE_SECRET});
    world.endpoint("control", plain).await;
    world.endpoint("control", json!({"url": "https://disabled.example/", "status": "disabled"})).await;
    let revocation = json!({"secret": NEXT_SECRET, "overlap_seconds": 0});
    ask(world, "POST", &format!("{TENANT}/endpoints/plain/secret/rotate"), revocation).await;

    let paid = |id, sequence| {
        json!({
            "id": id, "type": "invoice.paid", "subject": "inv_7", "sequence": sequence, "tags": ["cus_42"],
            "data": {"total": 1}, "variants": {"2": {"cents": 100}},
        })
    };
    let traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    for event in [
        paid("later", 2),
        paid("earlier", 1),
        json!({"id": "wrong", "type": "invoice.wrong", "data": {}}),
        json!({"id": "backfilled", "type": "user.joined", "data": {}, "traceparent": traceparent}),
        json!({"id": "scheduled", "type": "trial.ending", "data": {}, "deliver_at": start + 3 * DAY + 6 * HOUR}),
    ] {
        ask(world, "POST", &format!("{TENANT}/events"), event).await;
    }
    world.advance(10 * MINUTE).await;

    ask(world, "POST", "/v1/cancellations", json!({"tenant": "control", "types": ["invoice.wrong"], "since": start}))
        .await;
    ask(world, "PATCH", &format!("{TENANT}/endpoints/plain"), json!({"event_types": ["trial.*", "user.*"]})).await;
    ask(world, "POST", &format!("{TENANT}/endpoints/plain/backfill"), json!({"since": start})).await;
    ask(world, "POST", "/v1/sources", json!({"name": "closed", "provider": "token", "closed": true})).await;
    world.advance(DAY).await;
    world.sweep().await;
    world.advance(HOUR).await;
    assert_eq!(world.list("/v1/usage").await[0]["final"], true);

    let key = ask(world, "POST", "/v1/keys", json!({"name": "revoked", "role": "admin"})).await;
    ask(world, "DELETE", &format!("/v1/keys/{}", key["id"].as_str().unwrap()), Value::Null).await;
}

/// The paths that show these records, besides the tenant's endpoints and deliveries.
pub fn paths() -> Vec<String> {
    let mut paths = Vec::from(["/v1/usage", "/v1/scheduled-events", "/v1/subjects?subject=cus_42"].map(String::from));
    paths.extend(["", "/earlier", "/wrong", "/scheduled"].map(|end| format!("{TENANT}/events{end}")));
    paths
}

pub async fn carries_on(world: &World) {
    let revoked = json!({"secret": World::SOURCE_SECRET});
    let refusal = world.patch(&format!("{TENANT}/endpoints/plain"), revoked).await.expect(422);
    assert_eq!(refusal["code"], "secret_revoked");
    let unnumbered = json!({"type": "invoice.paid", "subject": "inv_7", "data": {}});
    assert_eq!(world.post(&format!("{TENANT}/events"), unnumbered).await.expect(422)["code"], "sequence_required");

    assert_eq!(world.subscribers.requests_to(ORDERED).len() + world.subscribers.requests_to(PLAIN).len(), 0);
    world.patch(&format!("{TENANT}/endpoints/ordered"), json!({"status": "active"})).await.expect(200);
    world.advance(DAY + 6 * HOUR).await;

    let ids =
        |url| Vec::from_iter(world.subscribers.requests_to(url).iter().map(|it| it.header("webhook-id").to_owned()));
    assert_eq!(ids(ORDERED), ["earlier", "later"]);
    assert_eq!(ids(PLAIN), ["scheduled"]);
    for request in world.subscribers.requests_to(ORDERED) {
        assert_eq!(request.header("key"), "a variable");
        assert_eq!(serde_json::from_slice::<Value>(&request.body).unwrap()["data"], json!({"cents": 100}));
    }
}
